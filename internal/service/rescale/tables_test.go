package rescale_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/maxmind/mmdbwriter/mmdbtype"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sessionizer/sessionizer/internal/sql/web/webtest"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

func TestADrainLoadsTheTablesThatFollowAShuffle(t *testing.T) {
	t.Parallel()
	b := testbed.Embedded(t)
	sizes := b.Group + "-sizes"
	b.CreateTopic(sizes, 1, map[string]*string{"cleanup.policy": new("compact")})
	for n := range 100 {
		b.Produce(&kgo.Record{Topic: sizes, Key: fmt.Append(nil, n), Value: []byte(`{"size":"known"}`)})
	}
	g := newGroup(b, fmt.Sprintf(`QUERY=SELECT s.user_id, t.size
		FROM (SELECT user_id, count(*) AS n FROM e GROUP BY user_id, SESSION('1m')) AS s
		LEFT JOIN %q AS t ON t._key = s.n`, sizes))
	g.checkDrainedResults(`"size":"known"`)
}

func TestADrainLoadsTheGeoIPFile(t *testing.T) {
	t.Parallel()
	database := webtest.Database(t, "GeoLite2-Country", map[string]mmdbtype.Map{"10.0.0.0/8": webtest.Country("SE")})
	g := newGroup(testbed.Embedded(t), "GEOIP_FILE="+testbed.File(t, "country.mmdb", string(database)),
		"QUERY=SELECT user_id, geoip(concat('10.0.0.', count(*))) AS place FROM e GROUP BY user_id, SESSION('1m')")
	g.checkDrainedResults(`"country":"SE"`)
}

// checkDrainedResults has a rescale close some sessions, and checks that every result has some text.
func (g *group) checkDrainedResults(want string) {
	t := g.T
	g.feed(100).run().leaveUnread(400, g.Shuffle())
	before := len(g.Values(g.Output))
	testbed.Mentions(t, g.rescale(3), "work in flight")
	results := g.Values(g.Output)
	if len(results) == before {
		t.Fatal("the drain has closed no session")
	}
	for _, result := range results {
		if !strings.Contains(result, want) {
			t.Errorf("a result lacks %s: %s", want, result)
		}
	}
	testbed.SameLines(t, g.Values(g.DeadLetters()), nil)
}
