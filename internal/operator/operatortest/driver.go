package operatortest

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
	"github.com/sessionizer/sessionizer/internal/sql/plan"
)

// restoreMode says when a run replaces its operator with a restored one.
type restoreMode string

const (
	neverRestore restoreMode = "never"
	// afterEachApply restores from all the deltas so far.
	afterEachApply restoreMode = "after each Apply"
	// afterEachBase sweeps a little of a base after each Apply, and restores from each base alone.
	afterEachBase restoreMode = "after each base"
	// acrossRescales divides the keys among several operators, and joins those, between two steps.
	acrossRescales restoreMode = "across rescales"
)

// variant is one way to run a script.
type variant struct {
	batchSize int  // 0 acts on each step at once; otherwise watermarks travel inside the batches
	tinyLimit bool // whether the Output is full after any work
	restore   restoreMode
}

func (v variant) String() string {
	return fmt.Sprintf("batches of %d, tiny limit %t, restoring %s", v.batchSize, v.tinyLimit, v.restore)
}

// stepByStep is the variant whose output a script holds.
var stepByStep = variant{restore: neverRestore}

func allVariants() (all []variant) {
	for _, batchSize := range []int{0, 3, math.MaxInt32} {
		for _, tinyLimit := range []bool{false, true} {
			for _, restore := range []restoreMode{neverRestore, afterEachApply, afterEachBase} {
				all = append(all, variant{
					batchSize: batchSize,
					tinyLimit: tinyLimit,
					restore:   restore,
				})
			}
		}
	}
	return append(all, variant{restore: acrossRescales})
}

// maxApplies is far more calls of Apply than any script needs. An operator that needs more is stuck.
const maxApplies = 100_000

// driver takes one operator through a script.
type driver struct {
	t testing.TB
	Config
	variant
	factory Factory
	// fuzzed turns off the checks that hold only for state that an operator wrote.
	fuzzed bool

	operator  operator.Operator
	out       *operator.Output
	watermark int64
	queue     []queuedEvent
	applies   int
	promised  int64 // the highest watermark that the operator has given the next stage

	chain        []operator.Stored
	inBase       bool
	sinceRescale int // counts checkpoints

	results  []Result
	printed  []string         // the results and the inspections, in order
	refusals map[int][]string // by the line of the event
}

func newDriver(t testing.TB, config Config, factory Factory, v variant) *driver {
	d := &driver{
		t:         t,
		Config:    config,
		variant:   v,
		factory:   factory,
		operator:  factory(config),
		out:       operator.NewOutput(config.Spec, config.Stage.Columns()),
		watermark: operator.NoWatermark,
		promised:  operator.NoWatermark,
		refusals:  map[int][]string{},
	}
	if v.tinyLimit {
		d.out.Limit = 1
	}
	if having := config.Stage.Having; having != nil {
		scope := &expr.Scope{}
		condition := scope.NewCondition(having)
		d.out.Having = func(result []column.Column) bool {
			scope.Begin(1)
			return condition.Eval(result, 1).At(0).IsTrue()
		}
	}
	return d
}

func (d *driver) fatalf(format string, args ...any) {
	d.t.Helper()
	d.t.Fatalf("with %s: %s", d.variant, fmt.Sprintf(format, args...))
}

func (d *driver) printf(format string, args ...any) {
	d.printed = append(d.printed, fmt.Sprintf(format, args...))
}

func (d *driver) run(steps []step) {
	for _, s := range steps {
		d.do(s)
	}
	d.settle()
}

func (d *driver) do(s step) {
	switch s.command {
	case eventCommand, duplicateCommand:
		d.queue = append(d.queue, queuedEvent{step: s, watermark: d.watermark})
		if len(d.queue) >= d.batchSize {
			d.settle()
		}
	case watermarkCommand:
		d.watermark = max(d.watermark, s.time)
		if d.batchSize == 0 {
			d.settle()
		}
	case earlyCommand:
		d.settle()
		d.emitEarly()
	case flushCommand:
		d.settle()
		d.flush()
	case eraseCommand:
		d.settle()
		d.out.Reset()
		d.operator.Erase(s.key, d.out)
		d.recordResults()
		d.checkpoint()
	default:
		d.settle()
		d.inspect(s)
	}
}

// settle gives the operator the queued events and the watermark, and works off its backlog.
func (d *driver) settle() {
	for len(d.queue) > 0 {
		d.drainBacklog()
		rows := d.apply(newBatch(d.Config, d.queue, d.watermark))
		d.queue = d.queue[rows:]
	}
	d.drainBacklog()
	due := d.operator.Due()
	d.operator.Raise(d.watermark)
	if d.operator.Backlog() && d.watermark < due && !d.fuzzed {
		d.fatalf("the watermark %d has left a backlog, but nothing was due before %d", d.watermark, due)
	}
	d.drainBacklog()
}

func (d *driver) drainBacklog() {
	for d.operator.Backlog() {
		d.apply(newBatch(d.Config, nil, operator.NoWatermark))
	}
}

// emitEarly sorts the panes, because their order depends on slots, which a restore may change.
func (d *driver) emitEarly() {
	first := len(d.printed)
	for {
		d.operator.BeginEarly() // again each time, because a restore forgets the request
		if !d.operator.Backlog() {
			break
		}
		d.apply(newBatch(d.Config, nil, operator.NoWatermark))
	}
	slices.Sort(d.printed[first:])
}

func (d *driver) flush() {
	for d.operator.Horizon().Expire > d.operator.Watermark() {
		d.watermark = d.operator.Horizon().Expire
		d.settle()
	}
	if size := d.operator.Size(); size.Held() > 0 && !d.fuzzed {
		d.fatalf("after a flush the operator holds %+v", size)
	}
}

// apply calls Apply once, records what it yields, and returns the rows that it dealt with.
func (d *driver) apply(in *operator.Events, g *gate) int {
	d.applies++
	if d.applies > maxApplies {
		d.fatalf("the operator makes no progress")
	}

	rows := d.operator.Apply(in, d.out)
	d.recordRefusals(g, rows)
	d.recordResults()
	d.checkTime()

	// A restore may leave a backlog that turns out to be empty. Restoring again after that would never end.
	if rows > 0 || d.out.Weight > 0 {
		d.checkpoint()
	}
	return rows
}

func (d *driver) recordRefusals(g *gate, rows int) {
	refuse := func(row uint32, why string) {
		line := g.events[row].line
		d.refusals[line] = append(d.refusals[line], why)
	}
	for _, late := range d.out.Late {
		refuse(late.Row, fmt.Sprintf("late since %s, at %s", formatTime(late.Since), formatTime(late.Watermark)))
	}
	for _, row := range d.out.Excess {
		refuse(row, "over its key's limit")
	}
	for _, row := range d.out.Missed {
		refuse(row, "between windows")
	}

	for row, event := range g.events {
		taken := row < rows && event.command == eventCommand && d.refusals[event.line] == nil
		if g.accepted[row] != taken {
			d.fatalf("line %d: the event was taken: %t, and the Gate was told the opposite", event.line+1, taken)
		}
	}
}

func (d *driver) recordResults() {
	for row := range d.out.Len() {
		r := readResult(d.Stage, d.out, row)
		r.Fails = !r.Pane.Erased && d.out.Having != nil && !d.out.Having(column.SliceAll(nil, d.out.Results, row, row+1))
		if r.Fails && d.Stage.Kind == plan.Analyzing {
			continue // which rows a Top-N prunes before QUALIFY is up to the operator
		}
		isStraggler := slices.ContainsFunc(d.out.Stragglers, func(s operator.Straggler) bool { return s.Result == row })
		if r.Time < d.promised && !isStraggler {
			d.fatalf("%s is behind the next stage's watermark, %s", r.describe(d.Stage), formatTime(d.promised))
		}
		d.results = append(d.results, r)
		d.printf("%s", r.describe(d.Stage))
	}
}

func (d *driver) checkTime() {
	var tracker operator.TimeTracker = d.operator
	if horizon := tracker.Horizon(); horizon.Close < tracker.Watermark() || horizon.Expire < horizon.Close {
		d.fatalf("the horizon is %+v at the watermark %d", horizon, tracker.Watermark())
	}
	if d.Spec.Lateness == 0 && !d.Spec.Early && !d.fuzzed {
		d.promised = max(d.promised, tracker.OutputWatermark())
	}
}

func (d *driver) inspect(s step) {
	switch s.command {
	case sizeCommand:
		size := d.operator.Size()
		d.printf("open %d, closed %d, waiting %d, keys %d", size.Open, size.Closed, size.Waiting, size.Keys)
		d.checkUsage(size)
	case horizonCommand:
		horizon := d.operator.Horizon()
		d.printf("close at %s, expire at %s", formatTime(horizon.Close), formatTime(horizon.Expire))
	case showCommand:
		d.show(s.key)
	}
}

// checkUsage checks that the parts of the state add up to the operator's Size.
func (d *driver) checkUsage(size operator.Size) {
	var windows, bytes int
	d.operator.Usage(func(part operator.KeyUsage) {
		windows += part.Windows
		bytes += part.Bytes
	})
	if d.fuzzed {
		return
	}
	if windows != size.Open+size.Closed+size.Keys || bytes > d.operator.Bytes() {
		d.fatalf("the keys have %d windows in %d bytes, but the operator has %+v in %d bytes",
			windows, bytes, size, d.operator.Bytes())
	}
}

func (d *driver) show(key string) {
	out := operator.NewOutput(d.Spec, d.Stage.Columns())
	for row, state := range d.operator.Show(key, out) {
		phase := "open"
		if state.Closed {
			phase = "closed"
		}
		if d.Stage.Kind == plan.Analyzing {
			d.printf("%s %s: %d rows", phase, readWindow(d.Stage, out, row).describeWindow(d.Stage), state.Rows)
		} else {
			d.printf("%s %s", phase, readResult(d.Stage, out, row).describe(d.Stage))
		}
	}
}
