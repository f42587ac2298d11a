package stitch_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/operator/operatortest"
	"github.com/sessionizer/sessionizer/internal/operator/stitch"
)

func newOperator(c operatortest.Config) operator.Operator { return stitch.New(c.Stage.Stitch, c.Spec) }

func TestScripts(t *testing.T) { operatortest.RunScripts(t, newOperator) }

func FuzzRestore(f *testing.F) {
	fuzzer := operatortest.NewRestoreFuzzer(f, newOperator)
	for _, seed := range fuzzer.Seeds {
		f.Add(seed.Script, seed.First, seed.Second)
	}
	f.Fuzz(fuzzer.Check)
}

// click is an event of a random script. Its time is in seconds, and its user is 0 if it has none.
type click struct {
	time, position int
	device, user   int
	resets         bool
}

func (c click) String() string {
	line := fmt.Sprintf("event %d@%d n=%[2]d d=d%d u=%d", c.time, c.position, c.device, c.user)
	if c.resets {
		line += " out=1"
	}
	return line
}

// personOf looks both ways from one of the clicks, which are in order.
func personOf(clicks []click, index, lookback, remember int) string {
	own := clicks[index]
	user := own.user
	reach := lookback
	for i := index - 1; i >= 0 && user == 0; i-- {
		if c := clicks[i]; c.device == own.device && (c.resets || c.user != 0) {
			if !c.resets && own.time-c.time <= remember {
				user = c.user
				reach = min(lookback, own.time-c.time-1)
			}
			break
		}
	}
	for i := index + 1; i < len(clicks) && own.user == 0 && !own.resets; i++ {
		if c := clicks[i]; c.device == own.device && (c.resets || c.user != 0) {
			if c.user != 0 && c.time-own.time <= reach {
				user = c.user
			}
			break
		}
	}
	if user == 0 {
		return fmt.Sprintf(`[%d "device:d%d" null]`, own.position, own.device)
	}
	return fmt.Sprintf(`[%d "user:%d" %[2]d]`, own.position, user)
}

func randomClick(random *rand.Rand, time, position int) click {
	return click{
		time:     time,
		position: position,
		device:   random.IntN(4),
		user:     max(0, random.IntN(12)-8),
		resets:   random.IntN(12) == 0,
	}
}

func randomQuery(random *rand.Rand) (query string, lookback, remember int) {
	lookback = random.IntN(4) * 3
	remember = random.IntN(4) * 5
	query = fmt.Sprintf("query SELECT n FROM STITCH(e, device => d, user => u, lookback => '%ds', remember => '%ds', "+
		"reset_when => out = 1)", lookback, remember)
	return query, lookback, remember
}

func TestInterleavedEventsGetThePersonsOfANaiveModel(t *testing.T) {
	for seed := range uint64(5) {
		random := rand.New(rand.NewPCG(seed, 0))
		query, lookback, remember := randomQuery(random)
		script := []string{query, "set interleaved"}
		var clicks []click
		for i, position := range random.Perm(60) {
			clicks = append(clicks, randomClick(random, i/2+random.IntN(5), position))
			script = append(script, fmt.Sprint("watermark ", i/2), clicks[i].String())
		}

		var got, want []string
		for _, result := range operatortest.Run(t, newOperator, append(script, "flush")) {
			got = append(got, fmt.Sprint(result.Values))
		}
		slices.SortFunc(clicks, func(a, b click) int { return (a.time-b.time)*len(clicks) + a.position - b.position })
		for i := range clicks {
			want = append(want, personOf(clicks, i, lookback, remember))
		}
		slices.Sort(got)
		slices.Sort(want)
		operatortest.SameLines(t, got, want)
	}
}

// The harness fails unless all its variants print the same.
func TestStragglersAndErasuresDependOnNoBatchOrRestore(t *testing.T) {
	for seed := range uint64(5) {
		random := rand.New(rand.NewPCG(seed, 1))
		query, _, _ := randomQuery(random)
		script := []string{query}
		for i := range 60 {
			script = append(script, fmt.Sprint("watermark ", i), randomClick(random, i+4-random.IntN(9), i).String())
			if random.IntN(10) == 0 {
				script = append(script, fmt.Sprint("erase user:", 1+random.IntN(3)), "size")
			}
		}
		printed := operatortest.Transcript(t, newOperator, append(script, "watermark 1000", "size"))
		if !slices.Contains(printed[len(printed)-1:], "open 0, closed 0, waiting 0, keys 0") {
			t.Errorf("with seed %d, the operator is left with %s", seed, printed[len(printed)-1])
		}
	}
}
