package operatortest

import (
	"testing"

	"github.com/sessionizer/sessionizer/internal/operator"
)

// RestoreFuzzer checks that no section can make an operator panic or hang, either in
// a restore or afterwards. Its inputs are a script's index, and the contents of a chain
// of one or two sections.
type RestoreFuzzer struct {
	Seeds []Seed

	factory Factory
	scripts []*script
	kinds   []byte // of each script's sections
}

// Seed is a chain that an operator wrote part of the way through a script.
type Seed struct {
	Script        uint8
	First, Second []byte
}

// NewRestoreFuzzer takes its scripts from the package's testdata/*.txt.
func NewRestoreFuzzer(t testing.TB, factory Factory) *RestoreFuzzer {
	f := &RestoreFuzzer{factory: factory}
	for _, path := range scriptFiles(t) {
		f.scripts = append(f.scripts, mustParse(t, readLines(t, path))...)
	}

	for index, s := range f.scripts {
		f.kinds = append(f.kinds, takeSection(factory(s.config)).Kind)
		for cut := 1; cut < len(s.steps); cut += 2 {
			d := newDriver(t, s.config, factory, stepByStep)
			d.run(s.steps[:cut])
			first := takeSection(d.operator)

			// The second section is taken during a backlog, if the next steps leave one.
			d.out.Limit = 1
			d.run(s.steps[cut : cut+1])
			d.operator.Raise(d.operator.Horizon().Close)
			d.apply(newBatch(s.config, nil, operator.NoWatermark))
			second := takeSection(d.operator)

			f.Seeds = append(f.Seeds, Seed{
				Script: uint8(index),
				First:  first.Content,
				Second: second.Content,
			})
		}
	}
	return f
}

// Check restores the first section alone, and then both sections.
func (f *RestoreFuzzer) Check(t *testing.T, script uint8, first, second []byte) {
	index := int(script) % len(f.scripts)
	var chain []operator.Stored
	for _, content := range [][]byte{first, second} {
		var section operator.Stored
		section.Kind = f.kinds[index]
		section.Content = content
		chain = append(chain, section)
		f.checkChain(t, f.scripts[index], chain)
	}
}

// checkChain takes the operator through the whole script and a flush, if it accepts the chain.
func (f *RestoreFuzzer) checkChain(t *testing.T, s *script, chain []operator.Stored) {
	d := newDriver(t, s.config, f.factory, stepByStep)
	d.fuzzed = true
	if err := restore(d.operator, chain); err != nil {
		return
	}

	d.checkUsage(d.operator.Size())
	d.operator.BeginBase()
	d.operator.SweepBase(100)
	takeSection(d.operator)

	d.run(s.steps)
	d.flush()
	takeSection(d.operator)
}
