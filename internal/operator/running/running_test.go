package running_test

import (
	"testing"

	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/operator/operatortest"
	"github.com/sessionizer/sessionizer/internal/operator/running"
)

func newOperator(c operatortest.Config) operator.Operator { return running.New(c.Spec, c.TTL, false) }

func FuzzRestore(f *testing.F) {
	fuzzer := operatortest.NewRestoreFuzzer(f, newOperator)
	for _, seed := range fuzzer.Seeds {
		f.Add(seed.Script, seed.First, seed.Second)
	}
	f.Fuzz(fuzzer.Check)
}

func TestScripts(t *testing.T) { operatortest.RunScripts(t, newOperator) }

func TestARowAfterTheTTLStartsAfreshOnlyIfAskedTo(t *testing.T) {
	script := []string{
		"query SELECT k, count(*) FROM e GROUP BY k",
		"set ttl 10s",
		"event 0 k=a",
		"event 9 k=a",
		"event 19 k=a",
		"early",
	}
	for expiresByRow, want := range map[bool][]string{false: {"3"}, true: {"2", "1"}} {
		factory := func(c operatortest.Config) operator.Operator { return running.New(c.Spec, c.TTL, expiresByRow) }
		var counts []string
		for _, result := range operatortest.Run(t, factory, script) {
			counts = append(counts, result.Values...)
		}
		operatortest.SameLines(t, counts, want)
	}
}
