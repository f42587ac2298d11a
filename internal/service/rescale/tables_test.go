package rescale_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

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

	g.feed(100).run().leaveUnread(400, g.Shuffle())
	before := len(g.Values(g.Output))
	testbed.Mentions(t, g.rescale(3), "work in flight")
	results := g.Values(g.Output)
	if len(results) == before {
		t.Fatal("the drain has closed no session")
	}
	for _, result := range results {
		if !strings.Contains(result, `"size":"known"`) {
			t.Errorf("a result has no row: %s", result)
		}
	}
	testbed.SameLines(t, g.Values(g.DeadLetters()), nil)
}
