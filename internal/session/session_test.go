package session

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/operator/operatortest"
	"github.com/sessionizer/sessionizer/internal/sql/windowspec"
)

// newOperator returns an operator that folds even a few events, so that short scripts reach every state.
func newOperator(c operatortest.Config) operator.Operator {
	created := newKeyed(c.Stage.Session, c.Spec)
	if o, isRuled := created.(*ruled); isRuled {
		o.limits.unfoldedBytes = 0
	}
	return created
}

func newDefaultOperator(c operatortest.Config) operator.Operator { return New(c.Stage.Session, c.Spec) }

func FuzzRestore(f *testing.F) {
	fuzzer := operatortest.NewRestoreFuzzer(f, newOperator)
	for _, seed := range fuzzer.Seeds {
		f.Add(seed.Script, seed.First, seed.Second)
	}
	f.Fuzz(fuzzer.Check)
}

func TestScripts(t *testing.T) { operatortest.RunScripts(t, newOperator) }

// modelSession is a session of the naive models. Its times are in seconds.
type modelSession struct {
	key        string
	start, end int
	events     int
	reason     windowspec.CloseReason
}

// describe lists sessions in the order in which plain sessions close.
func describe(sessions []modelSession) (lines []string) {
	slices.SortStableFunc(sessions, func(a, b modelSession) int {
		return cmp.Or(cmp.Compare(a.end, b.end), cmp.Compare(a.key, b.key))
	})
	for _, s := range sessions {
		lines = append(lines, fmt.Sprintf("%s [%d, %d) by %s: %d", s.key, s.start, s.end, s.reason, s.events))
	}
	return lines
}

func describeResult(r operatortest.Result) string {
	return fmt.Sprintf("%s [%d, %d) by %s: %s", r.Key, r.Start/1e6, r.End/1e6, r.Reason, r.Values[0])
}

// addToModel merges an event with every session that it overlaps, unless the event is late.
func addToModel(sessions []modelSession, key string, at, gap, expiry int) []modelSession {
	merged := modelSession{
		key:    key,
		start:  at,
		end:    at + gap,
		events: 1,
		reason: windowspec.ByGap,
	}
	var others []modelSession
	isInside := false
	for _, s := range sessions {
		if s.key != key || s.end <= at || s.start >= at+gap {
			others = append(others, s)
			continue
		}
		if s.end <= expiry {
			return sessions
		}
		if s.start <= at {
			isInside = true
		}
		merged.start = min(merged.start, s.start)
		merged.end = max(merged.end, s.end)
		merged.events += s.events
	}

	if !isInside && at+gap <= expiry {
		return sessions
	}
	return append(others, merged)
}

// randomPlainScript returns a script, and the sessions that the model gives for it. With
// a gap of 5000s a timer bucket spans 17s, so many timers share a bucket and many do not.
func randomPlainScript(seed uint64, lateness int) (script []string, sessions []modelSession) {
	random := rand.New(rand.NewPCG(seed, 0))
	gap := []int{4, 5000}[seed%2]
	spread := []int{4, 40}[seed/2%2] * gap
	script = []string{
		fmt.Sprintf("query SELECT k, count(*) FROM e GROUP BY k, SESSION('%ds')", gap),
		fmt.Sprintf("set lateness %ds", lateness*gap),
	}

	watermark := -10 * gap
	for range 120 {
		watermark += random.IntN(2) * random.IntN(gap)
		at := watermark - 2*gap + random.IntN(spread)
		for _, number := range random.Perm(3)[:1+random.IntN(2)] {
			key := fmt.Sprint("k", number)
			script = append(script, fmt.Sprint("watermark ", watermark), fmt.Sprintf("event %d k=%s", at, key))
			sessions = addToModel(sessions, key, at, gap, watermark-lateness*gap)
		}
	}
	return append(script, "flush"), sessions
}

func TestPlainSessionsMatchTheModelAndCloseInOrder(t *testing.T) {
	for seed := range uint64(8) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			script, want := randomPlainScript(seed, 0)
			var got []string
			for _, result := range operatortest.Run(t, newOperator, script) {
				got = append(got, describeResult(result))
			}
			operatortest.SameLines(t, got, describe(want))
		})
	}
}

func TestThePanesThatAreNotVoidedMatchTheModel(t *testing.T) {
	type windowID struct {
		key   string
		start int64
	}
	for seed := range uint64(8) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			script, sessions := randomPlainScript(seed, 1)
			live := map[windowID]string{}
			for _, result := range operatortest.Run(t, newOperator, script) {
				for _, void := range result.Pane.Voids {
					delete(live, windowID{key: result.Key, start: void.Start})
				}
				live[windowID{key: result.Key, start: result.Start}] = describeResult(result)
			}
			operatortest.SameLines(t, slices.Sorted(maps.Values(live)), slices.Sorted(slices.Values(describe(sessions))))
		})
	}
}

// walk appends a tree's slots in order, checks their priorities, and returns the tree's height.
func walk(t *testing.T, o *plain, root uint32, slots *[]uint32) int {
	if root == 0 {
		return 0
	}
	n := o.branches.of(o.nodes.At(root))
	for _, child := range []uint32{n.left, n.right} {
		if child != 0 && priority(child) > priority(root) {
			t.Fatalf("slot %d has a higher priority than its parent, %d", child, root)
		}
	}
	height := walk(t, o, n.left, slots)
	*slots = append(*slots, root)
	return 1 + max(height, walk(t, o, n.right, slots))
}

func TestATreeStaysOrderedAndShallow(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	o := newPlain(windowspec.Session{Gap: time.Second}, operator.Spec{})
	var root uint32
	var model []uint32 // ordered by time

	for step := range int64(4000) {
		// Half of the sessions come in order of time, which would make a plain search tree a list.
		start := 10 * step
		if step%2 == 0 {
			start = 10 * random.Int64N(step+1)
		}
		index := slices.IndexFunc(model, func(slot uint32) bool { return o.nodes.At(slot).end > start })
		var want uint32
		if index < 0 {
			index = len(model)
		} else {
			want = model[index]
		}
		if got := o.firstEndingAfter(root, start); got != want {
			t.Fatalf("at step %d, the first session that ends after %d is in slot %d, want %d", step, start, got, want)
		}

		if want != 0 && o.nodes.At(want).start == start {
			root = o.remove(root, want)
			o.release(want)
			model = slices.Delete(model, index, index+1)
			continue
		}
		slot := o.Allocate()
		*o.nodes.At(slot) = node{start: start, end: start + 10}
		root = o.insert(root, slot)
		model = slices.Insert(model, index, slot)
	}

	var slots []uint32
	height := walk(t, o, root, &slots)
	if !slices.Equal(slots, model) {
		t.Error("the tree does not have the model's sessions, in order")
	}
	for _, slot := range model {
		root = o.remove(root, slot)
	}
	if root != 0 || o.branches.pool.InUse() != 0 {
		t.Errorf("an emptied tree has the root %d, and %d branches", root, o.branches.pool.InUse())
	}
	if float64(height) > 3*math.Log2(float64(len(model))) {
		t.Errorf("a tree of %d sessions is %d high", len(model), height)
	}
}
