package session

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"
	"weak"

	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/groupkey"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/operator/operatortest"
	"github.com/sessionizer/sessionizer/internal/sql/aggregate"
	"github.com/sessionizer/sessionizer/internal/sql/plan"
	"github.com/sessionizer/sessionizer/internal/sql/windowspec"
)

func newOperatorWithRooms(c operatortest.Config) operator.Operator {
	o := newPlain(c.Stage.Session, c.Spec)
	operatortest.GiveRooms(&o.Table)
	return o
}

func TestKeysInTuplesChangeNoResult(t *testing.T) {
	t.Parallel()
	// Each key's three sessions merge, and the timers of all of them are then due together.
	ties := []string{"query SELECT k, count(*) FROM e GROUP BY k, SESSION('10s')"}
	for _, at := range []int{24, 12, 18, 0, 6} {
		for key := range 12 {
			ties = append(ties, fmt.Sprintf("event %d k=%d", at, key*5%12))
		}
	}
	forgotten := append(slices.Clone(ties), "watermark 100") // each key is freed while other timers are due
	ties = append(ties, "watermark 34", "event 40 k=1", "erase 1", "event 40 k=1", "event 40 k=2", "flush")
	random, _ := randomPlainScript(0, 0)
	late, _ := randomPlainScript(2, 1)

	for _, script := range [][]string{ties, forgotten, random[:100], late[:100]} {
		got := operatortest.Transcript(t, newOperatorWithRooms, script)
		operatortest.SameLines(t, got, operatortest.Transcript(t, newOperator, script))
	}
}

// In a long batch the guesses go stale, as sessions start, merge and expire, and as the Index grows. In a batch of one
// row each guess is fresh.
func TestManyKeysMatchTheModelInBatchesOfAnySize(t *testing.T) {
	t.Parallel()
	const (
		events = 1500
		gap    = 100 // in microseconds, like all times here
	)
	for seed := range uint64(4) {
		random := rand.New(rand.NewPCG(seed, 0))
		keyCount := []int{10, 150}[seed%2]
		delay := []int{5, 3 * gap}[seed/2]

		var want []modelSession
		all := &operator.Events{}
		keys := &column.New(1)[0]
		for i := range events {
			number := random.IntN(keyCount)
			key := strings.Repeat("k", number%5*5) + fmt.Sprint(number)
			watermark := i * 50 / keyCount
			at := watermark - gap/2 + random.IntN(delay+gap)
			want = addToModel(want, key, at, gap, watermark)
			keys.Append(value.String(key))
			all.Times = append(all.Times, int64(at))
			all.Watermarks = append(all.Watermarks, int64(watermark))
		}
		all.Watermarks = append(all.Watermarks, 100*events)

		for _, batchSize := range []int{1, 21, events} {
			t.Run(fmt.Sprintf("seed %d in batches of %d", seed, batchSize), func(t *testing.T) {
				operatortest.SameLines(t, countInBatches(gap*time.Microsecond, all, keys, batchSize), describe(want))
			})
		}
	}
}

// countInBatches gives a new operator the times and the watermarks of some events, and describes its results.
func countInBatches(gap time.Duration, all *operator.Events, keys *column.Column, batchSize int) (lines []string) {
	spec := operator.Spec{KeyParts: 1, Aggregates: []aggregate.Spec{{Name: "count"}}}
	o := newPlain(windowspec.Session{Gap: gap}, spec)
	out := operator.NewOutput(spec, plan.FirstKeyColumn+2)
	for from := 0; from < keys.Len(); from += batchSize {
		to := min(from+batchSize, keys.Len())
		in := &operator.Events{Keys: &groupkey.Batch{}, Times: all.Times[from:to], Watermarks: all.Watermarks[from : to+1]}
		for row := range uint32(to - from) {
			in.Rows = append(in.Rows, row)
		}
		part := keys.Slice(from, to)
		in.Keys.Load([]*column.Column{&part}, to-from)
		o.Apply(in, out)

		r := out.Results
		for row := range out.Len() {
			lines = append(lines, fmt.Sprintf("%s [%d, %d) by %s: %d",
				r[plan.FirstKeyColumn].Text(row), r[plan.StartColumn].Bits(row), r[plan.EndColumn].Bits(row),
				r[plan.ReasonColumn].Text(row), r[plan.FirstKeyColumn+1].Bits(row)))
		}
	}
	return lines
}

// crowd drives a plain operator with many keys. Its gap is a second.
type crowd struct {
	*plain
	out *operator.Output
}

func newCrowd(lateness time.Duration) crowd {
	spec := operator.Spec{KeyParts: 1, Lateness: lateness, Revises: lateness > 0}
	return crowd{
		plain: newPlain(windowspec.Session{Gap: time.Second}, spec),
		out:   operator.NewOutput(spec, plan.FirstKeyColumn+1),
	}
}

// visit applies an event for each of some keys, at one time, which is also the watermark.
func (c crowd) visit(at time.Duration, keys int, keyAt func(i int) string) {
	c.Raise(at.Microseconds())
	in := &operator.Events{Keys: &groupkey.Batch{}, Watermarks: []int64{c.Watermark()}}
	for c.Backlog() {
		c.Apply(in, c.out)
	}

	part := &column.New(1)[0]
	for i := range keys {
		part.Append(value.String(keyAt(i)))
		in.Rows = append(in.Rows, uint32(i))
		in.Times = append(in.Times, c.Watermark())
		in.Watermarks = append(in.Watermarks, c.Watermark())
	}
	in.Keys.Load([]*column.Column{part}, keys)
	c.Apply(in, c.out)
}

func (c crowd) keysInTuples() (count int) {
	for slot := range c.StoredSlots {
		if c.Keys.IsInTuple(c.nodes.At(slot).key) {
			count++
		}
	}
	return count
}

func (c crowd) restored(t *testing.T) crowd {
	restored := newCrowd(0)
	for section := range operator.Export(c, 1<<16) {
		if err := restored.ReadSection(operator.Stored{Section: section}); err != nil {
			t.Fatal(err)
		}
	}
	if err := restored.FinishRestore(); err != nil {
		t.Fatal(err)
	}
	return restored
}

func uuid(i int) string { return fmt.Sprintf("%036d", i) }

func TestKeysStayInTuplesAsSessionsComeAndGo(t *testing.T) {
	t.Parallel()
	for _, lateness := range []time.Duration{0, time.Second} {
		c := newCrowd(lateness)
		for step := range 100 {
			c.visit(time.Duration(step)*time.Second/20, 300, func(i int) string { return uuid(step*300 + i) })
		}
		const slotsWithoutRooms = 1024
		if inTuples := c.keysInTuples(); inTuples < (c.Size().Held()-slotsWithoutRooms)*9/10 {
			t.Errorf("with a lateness of %v, %d of %d keys are in tuples", lateness, inTuples, c.Size().Held())
		}
	}
}

func TestCountedKeysStayInTuplesAsTheyGainDigits(t *testing.T) {
	t.Parallel()
	c := newCrowd(0)
	c.visit(0, 5000, func(i int) string { return fmt.Sprint("u", i) })
	c.visit(3*time.Second, 5000, func(i int) string { return fmt.Sprint("u", 1_000_000_000+i) })
	if inTuples := c.keysInTuples(); inTuples != 5000 {
		t.Errorf("%d of 5000 keys are in tuples", inTuples)
	}
}

func TestKeysOfManyLengthsGetNoRooms(t *testing.T) {
	t.Parallel()
	c := newCrowd(0)
	c.visit(0, 5000, func(i int) string { return fmt.Sprint(i, strings.Repeat("x", i%30)) })
	const slotsInFirstPage = 1024
	if inTuples := c.keysInTuples(); inTuples >= slotsInFirstPage {
		t.Errorf("%d keys are in tuples", inTuples)
	}
}

func TestClosingAPeakTakesNoSecondCopyOfItsKeys(t *testing.T) {
	t.Parallel()
	const keys = 20_000
	c := newCrowd(0)
	c.visit(0, keys, uuid)
	before := c.Keys.Bytes()
	c.out.Limit = 1 << 14
	c.visit(time.Second, 0, nil)
	if added := c.Keys.Bytes() - before; added > keys*len(uuid(0))/5 {
		t.Errorf("the keys of the expired sessions took %d bytes more", added)
	}
}

func TestABacklogKeepsNoExpiredSessionThatItHasNoUseFor(t *testing.T) {
	t.Parallel()
	const keys = 5000
	c := newCrowd(0)
	c.visit(0, keys, uuid)
	c.AppendChanges(nil)
	c.out.Limit = 1 << 14
	c.Raise(time.Hour.Microseconds())

	none := &operator.Events{Keys: &groupkey.Batch{}, Watermarks: []int64{c.Watermark()}}
	for c.Backlog() {
		c.Apply(none, c.out)
		if held := c.expiredSessions.Tail() - c.expiredSessions.Head(); held > uint64(c.out.Len()) {
			t.Fatalf("%d expired sessions are held, and %d have expired since the checkpoint", held, c.out.Len())
		}
		c.AppendChanges(nil)
	}
}

func TestAnErasedKeyLeavesNoBranches(t *testing.T) {
	t.Parallel()
	const sessions = 10
	c := newCrowd(time.Minute)
	for step := range sessions {
		c.visit(time.Duration(step)*2*time.Second, 1, uuid)
	}
	if held := c.Size().Held(); held != sessions {
		t.Fatalf("the key has %d sessions, want %d", held, sessions)
	}
	c.Erase(uuid(0), c.out)
	c.visit(time.Hour, 0, nil)
	if left := c.branches.pool.InUse(); left != 0 {
		t.Errorf("%d branches are left", left)
	}
}

func TestSpareBytesIsWhatARestoreWouldNotTake(t *testing.T) {
	t.Parallel()
	c := newCrowd(0)
	c.visit(0, 30_000, uuid)
	for _, at := range []time.Duration{0, time.Second, 2 * time.Second} { // open, then expired, then forgotten
		c.visit(at, 0, nil)
		needed := c.Bytes() - c.SpareBytes()
		taken := c.restored(t).Bytes()
		if difference := needed - taken; max(difference, -difference) > c.Bytes()/10 {
			t.Errorf("at %v, %d of %d bytes are needed, and a restore takes %d", at, needed, c.Bytes(), taken)
		}
	}
}

func TestAnOutputKeepsNoTupleAlive(t *testing.T) {
	c := newCrowd(0)
	c.visit(0, 10_000, uuid)
	var tuples []weak.Pointer[node]
	for slot := range c.StoredSlots {
		tuples = append(tuples, weak.Make(c.nodes.At(slot)))
	}
	c.visit(time.Second, 0, nil)

	out := c.out // the last use of the operator
	runtime.GC()
	for i, tuple := range tuples {
		if tuple.Value() != nil {
			t.Fatalf("the tuple of session %d is alive", i)
		}
	}
	runtime.KeepAlive(out)
}
