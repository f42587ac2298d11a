package windowfn

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/operator/operatortest"
)

const (
	limit      = 6
	valueBytes = 40 // far more than a key has
)

// The model counts each key's events that the watermark has yet to pass.
func TestOnlyAKeyAtTheLimitLosesEventsAndOnlyWhileTheWatermarkStandsStill(t *testing.T) {
	t.Run("of rows", func(t *testing.T) { compareWithLimit(t, Load{Rows: limit, Bytes: 1 << 20}) })
	t.Run("of bytes", func(t *testing.T) { compareWithLimit(t, Load{Rows: 1 << 20, Bytes: limit * valueBytes}) })
}

// compareWithLimit takes a load that allows limit events.
func compareWithLimit(t *testing.T, maxWaiting Load) {
	limited := func(c operatortest.Config) operator.Operator {
		options := Options{Session: c.Stage.Session, Fixed: c.Stage.Fixed, MaxWaiting: maxWaiting, Feeds: true}
		return New(&c.Stage.Over, options, c.Spec)
	}

	for seed, over := range []string{"k ORDER BY _time", "k, SESSION('5s')", "k, TUMBLE('1h') ORDER BY x"} {
		t.Run(over, func(t *testing.T) {
			random := rand.New(rand.NewPCG(uint64(seed), 0))
			script := []string{"query SELECT first_value(x) OVER (PARTITION BY " + over + " ROWS CURRENT ROW) FROM e"}
			waiting := map[string][]int{}
			var want []string
			var watermark, sinceMove int
			for id := range 150 {
				if random.IntN(12) == 0 {
					watermark += 1 + random.IntN(4)
					sinceMove = 0
					script = append(script, fmt.Sprint("watermark ", watermark))
				}
				key := []string{"bot", "bot", "bot", "a", "b"}[random.IntN(5)]
				at := watermark + random.IntN(8)
				x := fmt.Sprintf("x%0*d", valueBytes-1, id)
				script = append(script, fmt.Sprintf("event %d k=%s x=%s", at, key, x))

				waiting[key] = slices.DeleteFunc(waiting[key], func(at int) bool { return at < watermark })
				sinceMove++
				if len(waiting[key]) < limit || sinceMove <= limit {
					waiting[key] = append(waiting[key], at)
					want = append(want, x)
				}
			}

			var got []string
			for _, result := range operatortest.Run(t, limited, append(script, "flush")) {
				got = append(got, strings.Trim(result.Values[0], `"`))
			}
			operatortest.SameLines(t, slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want)))
			if len(want) > 135 {
				t.Errorf("only %d events met the limit", 150-len(want))
			}
		})
	}
}
