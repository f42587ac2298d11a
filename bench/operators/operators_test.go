//go:build linux

// Package operators measures the aggregating operators alone, with more state than the processor's caches hold.
// Decoding, the encoding of results and all I/O are left out.
//
//	go test ./bench/operators -bench . -benchtime 1x
package operators

import (
	"runtime"
	"syscall"
	"testing"
	"time"

	"github.com/sessionizer/sessionizer/internal/base/timetext"
	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/operator/running"
	"github.com/sessionizer/sessionizer/internal/operator/window"
	"github.com/sessionizer/sessionizer/internal/session"
	"github.com/sessionizer/sessionizer/internal/sql/aggregate"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
	"github.com/sessionizer/sessionizer/internal/sql/plan"
	"github.com/sessionizer/sessionizer/internal/sql/windowspec"
)

const (
	gap = 30 * time.Minute
	// barrierEvents is the number of events between two checkpoints.
	barrierEvents = 300_000
)

// workload is an operator, and the clicks that it takes.
type workload struct {
	name        string
	newOperator func(operator.Spec) operator.Operator
	aggregates  []aggregate.Spec
	keyPrefix   string
	visitors    int // after one gap, about twice as many sessions are open
	events      int
}

const (
	shortKey = "user-"
	longKey  = "0b9f6c1e-52d7-4a83-9c4e-7d310" // with a user's number it is as long as a UUID
)

var workloads = []workload{
	{"plain", sessions, plain, shortKey, 200_000, 5_000_000},
	{"long_keys", sessions, plain, longKey, 200_000, 5_000_000},
	{"rich", sessions, rich, shortKey, 100_000, 2_500_000},
	{"million", sessions, plain, shortKey, 500_000, 8_000_000},
	{"new_million", sessions, plain, shortKey, 4_000_000, 1_200_000},
	{"rules", ruledSessions, plain, shortKey, 100_000, 2_000_000},
	{"tumbling", tumbling, plain, shortKey, 200_000, 3_000_000},
	{"sliding", sliding, plain, shortKey, 100_000, 1_500_000},
	{"tumbling_in_zone", tumblingInZone, plain, shortKey, 200_000, 3_000_000},
	{"sliding_in_zone", slidingInZone, plain, shortKey, 100_000, 1_500_000},
	{"running", runningAggregate, plain, shortKey, 200_000, 3_000_000},
}

func sessions(spec operator.Spec) operator.Operator {
	return session.New(windowspec.Session{Gap: gap}, spec)
}

func ruledSessions(spec operator.Spec) operator.Operator {
	return session.New(windowspec.Session{Gap: gap, MaxDuration: 24 * time.Hour}, spec)
}

func tumbling(spec operator.Spec) operator.Operator {
	return window.New(windowspec.Fixed{Slide: gap, Width: gap}, spec)
}

func sliding(spec operator.Spec) operator.Operator {
	return window.New(windowspec.Fixed{Slide: gap / 6, Width: gap}, spec)
}

func tumblingInZone(spec operator.Spec) operator.Operator {
	return window.New(windowspec.Fixed{Slide: gap, Width: gap, Zone: paris()}, spec)
}

func slidingInZone(spec operator.Spec) operator.Operator {
	return window.New(windowspec.Fixed{Slide: gap / 6, Width: gap, Zone: paris()}, spec)
}

func paris() *time.Location {
	zone, _ := timetext.LoadZone("Europe/Paris") // the package has the database
	return zone
}

func runningAggregate(spec operator.Spec) operator.Operator { return running.New(spec, gap, false) }

// These are the aggregates of the direct and the rich workloads of bench/compare.
var (
	cents      = []*expr.Expr{expr.Input(centsColumn, "cents")}
	page       = []*expr.Expr{expr.Input(pageColumn, "page")}
	isPurchase = expr.Input(purchaseColumn, "is_purchase")

	plain = []aggregate.Spec{{Name: "count"}, {Name: "sum", Args: cents}}
	rich  = []aggregate.Spec{
		{Name: "count"},
		{Name: "first", Args: page},
		{Name: "last", Args: page},
		{Name: "count", Args: page, Distinct: true, Cap: aggregate.Cap{Values: 1000, Bytes: 1 << 20}},
		{Name: "count", Filter: isPurchase},
		{Name: "sum", Args: cents, Filter: isPurchase},
	}
)

func BenchmarkOperator(b *testing.B) {
	for _, w := range workloads {
		b.Run(w.name, func(b *testing.B) {
			for b.Loop() {
				w.run(b)
			}
			b.ReportMetric(0, "ns/op") // the wall time includes making the clicks
		})
	}
}

func (w workload) run(b *testing.B) {
	spec := operator.Spec{KeyParts: 1, Values: valueColumns, Aggregates: w.aggregates, Delay: delay}
	out := operator.NewOutput(spec, plan.FirstKeyColumn+1+len(w.aggregates))
	source := newClicks(w.visitors, w.keyPrefix)
	op := w.newOperator(spec)

	var applying, saving time.Duration
	stored := newChain()
	for source.count < w.events {
		in := source.next()
		before := cpuTime()
		apply(op, in, out)
		applying += cpuTime() - before

		if source.count%barrierEvents == 0 {
			saving += stored.extend(op)
		}
	}
	report := func(total int64, count int, unit string) { b.ReportMetric(float64(total)/float64(count), unit) }
	report(int64(applying), w.events, "apply-ns/event")
	report(int64(saving), w.events, "checkpoint-ns/event")
	report(int64(stored.written), w.events, "stored-B/event")

	held := op.Size().Open + op.Size().Keys
	b.ReportMetric(float64(held), "held")
	withState := liveHeap()
	report(int64(op.Bytes()), held, "estimated-B/held") // the last use of the operator
	report(withState-liveHeap(), held, "heap-B/held")

	before := cpuTime()
	if err := restore(w.newOperator(spec), stored.longest); err != nil {
		b.Fatal(err)
	}
	report(int64(cpuTime()-before), int(time.Millisecond), "restore-ms")
	report(int64(bytesOf(stored.longest)), 1e6, "restored-MB")
	runtime.KeepAlive(stored)
	runtime.KeepAlive(source)
}

// apply gives an operator all of a batch's rows.
func apply(op operator.Operator, in *operator.Events, out *operator.Output) {
	for len(in.Rows) > 0 || op.Backlog() {
		done := op.Apply(in, out)
		in.Rows = in.Rows[done-(batchRows-len(in.Rows)):]
	}
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // It fails only on wrong arguments.
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func liveHeap() int64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}
