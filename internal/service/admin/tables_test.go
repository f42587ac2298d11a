package admin_test

import (
	"fmt"
	"testing"

	"github.com/maxmind/mmdbwriter/mmdbtype"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/engine"
	"github.com/sessionizer/sessionizer/internal/service"
	"github.com/sessionizer/sessionizer/internal/service/admin"
	"github.com/sessionizer/sessionizer/internal/service/telemetry"
	"github.com/sessionizer/sessionizer/internal/sql/web/webtest"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

func TestLookupGivesAnOpenWindowWhatItsColumnsLookUp(t *testing.T) {
	t.Parallel()
	b := testbed.Embedded(t)
	sizes := b.Group + "-sizes"
	b.CreateTopic(b.Input, 1, nil)
	b.CreateTopic(sizes, 1, nil)
	b.Produce(kgo.StringRecord(`{"u":"ada"}`), &kgo.Record{Topic: sizes, Key: []byte("1"), Value: []byte(`{"size":"S"}`)})
	database := webtest.Database(t, "GeoLite2-Country", map[string]mmdbtype.Map{"10.0.0.0/8": webtest.Country("SE")})
	environ := b.Environ("GEOIP_FILE="+testbed.File(t, "country.mmdb", string(database)),
		fmt.Sprintf(`QUERY=SELECT s.u, t.size, geoip(concat('10.0.0.', s.n)) AS place
			FROM (SELECT u, count(*) AS n FROM e GROUP BY u, SESSION('1m')) AS s
			LEFT JOIN %q AS t ON t._key = s.n`, sizes))

	pipe := load(t, environ)
	server, err := telemetry.Listen(pipe)
	testbed.Must(t, err)
	defer server.Close()
	testbed.Must(t, service.Run(t.Context(), pipe, service.Options{UntilEnd: true, Logger: discard, Telemetry: server}))

	var found string
	note := func(_ record.Partition, held engine.KeyState) { found += string(held.Object) }
	testbed.Must(t, admin.Lookup(t.Context(), load(t, environ), "ada", discard, note))
	testbed.Mentions(t, found, `"size":"S"`, `"country":"SE"`)
}
