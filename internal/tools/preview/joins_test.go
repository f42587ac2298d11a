package preview_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sessionizer/sessionizer/internal/testbed"
)

func TestAPreviewLoadsAndFollowsItsTables(t *testing.T) {
	testbed.Both(t, func(t *testing.T, b *testbed.Bed) {
		plans := b.Group + "-plans"
		b.CreateTopic(b.Input, 2, keptForever)
		b.CreateTopic(plans, 2, map[string]*string{"cleanup.policy": new("compact")})
		row := func(user, plan string) *kgo.Record {
			value := fmt.Appendf(nil, `{"plan":%q}`, plan)
			return &kgo.Record{Topic: plans, Key: []byte(user), Value: value, Timestamp: epoch}
		}
		prices := testbed.File(t, "prices.csv", "plan,price\npro,10\nteam,50\n")
		query := fmt.Sprintf(`QUERY=SELECT e.u, c.price FROM e LEFT JOIN %q AS p ON p._key = e.u
			LEFT JOIN '%s' AS c ON c.plan = p.plan`, plans, prices)

		b.Produce(row("ada", "pro"), event(0, "ada", time.Minute))
		w := start(b, forever, query)
		w.await(&w.stdout, `"u":"ada"`)
		b.Produce(row("bob", "team"))
		b.Produce(event(0, "bob", time.Minute))
		w.await(&w.stdout, `"u":"bob"`)
		w.terminate()

		results := w.finish()
		testbed.Mentions(t, results[0], `"u":"ada","price":"10"`)
		testbed.Mentions(t, results[1], `"u":"bob","price":"50"`)
		testbed.SameLines(t, results, served(b, false, query))
	})
}
