package udf

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sessionizer/sessionizer/internal/base/timetext"
	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/value"
)

func TestEveryKindCrossesBothWays(t *testing.T) {
	functions := loadGuest(t)
	in := columnOf(
		value.Null,
		value.Bool(true), value.Bool(false),
		value.Int(math.MinInt64),
		value.Float(0.1), value.FloatFromJSON("1.50"), value.FloatFromJSON("1e999"),
		value.String(""), value.String("naïve\x00"), value.String("half \xed\xa0\x80"),
		value.Time(timetext.Earliest),
		value.Interval(-5),
		value.JSON(`{"a":[1,"b c"]}`),
	)
	out, failed := callAll(functions["echo"], in, 100)
	kinds, _ := callAll(functions["kind_of"], in, 5)
	wantKinds := strings.Fields("null bool bool int float float float string string string time interval json")
	for row := range in.Len() {
		if out.At(row) != in.At(row) || failed[row] != nil || kinds.Text(row) != wantKinds[row] {
			t.Errorf("%v was seen as %s, and came back as %v, %v", in.At(row), kinds.Text(row), out.At(row),
				failed[row])
		}
	}
}

func TestACallAppendsTheRowsOfItsRange(t *testing.T) {
	f := loadGuest(t)["last_arg"]
	a := columnOf(value.String("a"), value.String("b"), value.String("c"), value.String("d"))
	b := columnOf(value.Int(0), value.Int(1), value.Int(2), value.Int(3))
	out := columnOf(value.String("kept"))
	err := errors.Join(
		f.Call([]*column.Column{a, b}, 1, 3, out),
		f.Call([]*column.Column{b, a}, 3, 4, out),
		f.Call(nil, 7, 9, out),
		f.Call([]*column.Column{a}, 2, 2, out),
	)

	var got []string
	for row := range out.Len() {
		got = append(got, string(out.At(row).AppendJSON(nil)))
	}
	if want := `"kept" 1 2 "d" null null`; strings.Join(got, " ") != want || err != nil {
		t.Errorf("got %s, %v, want %s", got, err, want)
	}
}

func TestAFailureBelongsToOneRowHoweverRowsAreBatched(t *testing.T) {
	functions := loadGuest(t)
	small := memoryLimit(24 << 20)
	brief := timeLimit(150 * time.Millisecond)
	for _, c := range []struct {
		function, word, want string
		limits               Limits
	}{
		{"error_on", "error:\n\x1b[2J\xff", "failed: refused:  [2J\uFFFD", generousLimits},
		{
			"error_on",
			"error" + strings.Repeat("x", 999),
			"failed: refused" + strings.Repeat("x", 193) + "...",
			generousLimits,
		},
		{"fail_on", "boom", "failed: panic: boom", generousLimits},
		{"echo", "\xff", "returned a string that is not UTF-8", generousLimits},
		{"exit_on", "exit", "exited with status 3: giving  up", generousLimits},
		{"crash_on", "crash", "trapped (unreachable): panic: crash", generousLimits},
		{"hog_on", "hog", "ran out of memory (the limit is 24 MiB)", small},
		{"spin_on", "spin", "ran out of time (the limit is 150ms)", brief},
	} {
		in := columnOf()
		for row := range 12 {
			if row == 4 || row == 5 {
				in.Append(value.String(c.word))
			} else {
				in.Append(value.Int(int64(row)))
			}
		}
		for _, batch := range []int{1, 12} {
			out, failed := callAll(withLimits(functions[c.function], c.limits), in, batch)
			for row := range in.Len() {
				err := failed[row]
				isRight := err == nil && out.At(row) == in.At(row)
				if in.Kind(row) == value.KindString {
					isRight = fmt.Sprint(err) == c.want && errors.Is(err, ErrTimeout) == (c.word == "spin")
				}
				if !isRight {
					t.Errorf("%s, %d at a time: row %d gave %v, %q", c.function, batch, row, out.At(row), err)
				}
			}
		}
	}
}

func TestNoRowIsBlamedForTheSizeOfItsBatch(t *testing.T) {
	functions := loadGuest(t)
	small := memoryLimit(24 << 20)
	for name, c := range map[string]struct {
		f  *Function
		in *column.Column
	}{
		"arguments": {
			withLimits(functions["kind_of"], small),
			repeated(value.String(strings.Repeat("x", 100_000)), 300),
		},
		"results": {withLimits(functions["text_of_size"], small), repeated(value.Int(100_000), 300)},
		"memory":  {withLimits(functions["leak"], small), repeated(value.Int(1<<20), 50)},
		"time": {
			withLimits(functions["work"], timeLimit(200*time.Millisecond)),
			repeated(value.Int(200_000), 500),
		},
	} {
		if _, failed := callAll(c.f, c.in, c.in.Len()); len(failed) > 0 {
			t.Errorf("%s: %v", name, failed)
		}
	}
}

func TestAValueThatCannotCrossFailsItsRow(t *testing.T) {
	functions := loadGuest(t)
	for _, c := range []struct {
		f    *Function
		arg  value.Value
		want string
	}{
		{
			withLimits(functions["echo"], memoryLimit(8<<20)),
			value.String(strings.Repeat("x", 9<<20)),
			"larger than its memory",
		},
		{functions["text_of_size"], value.Int(16<<20 + 1), "over the limit of 16 MiB"},
		{functions["only_int"], value.String("1"), "returned the type string, but declares int"},
		{functions["to_json"], value.String("{"), "invalid JSON"},
	} {
		if _, failed := callAll(c.f, columnOf(c.arg), 1); !strings.Contains(fmt.Sprint(failed[0]), c.want) {
			t.Errorf("%s: got %v, want %q", c.f.Name, failed[0], c.want)
		}
	}
}

func TestOnlyACrashEndsAnInstance(t *testing.T) {
	functions := loadGuest(t)
	calls := func() int64 {
		out := columnOf()
		if err := functions["calls"].Call(nil, 0, 1, out); err != nil {
			t.Fatal(err)
		}
		return out.Bits(0)
	}
	before := calls()
	callAll(functions["fail_on"], columnOf(value.String("boom")), 1)
	if got := calls(); got != before+1 {
		t.Errorf("after a recovered panic, the count went from %d to %d", before, got)
	}
	callAll(functions["exit_on"], columnOf(value.String("exit")), 1)
	if got := calls(); got != 1 {
		t.Errorf("after an exit, the count is %d", got)
	}
}

func TestFailuresStayCheap(t *testing.T) {
	functions := loadGuest(t)
	f := withLimits(functions["fail_on"], generousLimits)
	in := repeated(value.String("boom"), 1000)
	for from := range 2 {
		if f.Call([]*column.Column{in}, from, in.Len(), columnOf()) == nil {
			t.Fatal("no error")
		}
	}
	if size := len(f.module.idle[0].request); size != 4+headerBytes+len("boom") {
		t.Errorf("where every row fails, a call passed %d bytes", size)
	}

	running, err := f.module.startInstance()
	if err != nil {
		t.Fatal(err)
	}
	defer running.close()
	var input request
	args := columnOf(value.Null, value.Null, value.String("exit"), value.Null)
	rows := input.encode([]*column.Column{args}, 0, 4, 1000)
	if _, reached, err := running.call(functions["exit_on"].index, input, rows, 1); reached != 2 || err == nil {
		t.Errorf("the crash was placed at row %d: %v", reached, err)
	}
}

func TestTheGuestSeesNothingOfTheHost(t *testing.T) {
	t.Setenv("SESSIONIZER_SECRET", "x")
	out := columnOf()
	for range 2 {
		if err := withLimits(loadGuest(t)["world"], generousLimits).Call(nil, 0, 1, out); err != nil {
			t.Fatal(err)
		}
	}
	if !regexp.MustCompile(`^2000-01-02 [a-z]{8}$`).MatchString(out.Text(0)) || out.Text(0) != out.Text(1) {
		t.Errorf("two instances saw %q and %q", out.Text(0), out.Text(1))
	}
}

func TestConcurrentCallsDoNotShareACrash(t *testing.T) {
	f := loadGuest(t)["exit_on"]
	var group sync.WaitGroup
	for caller := range 5 {
		group.Go(func() {
			in := columnOf()
			for row := range 500 {
				in.Append(value.String(fmt.Sprint(caller, row)))
			}
			in.Append(value.String("exit"))
			out, failed := callAll(f, in, 7)
			if len(failed) != 1 || failed[500] == nil {
				t.Errorf("caller %d: %v", caller, failed)
			}
			for row := range 500 {
				if out.At(row) != in.At(row) {
					t.Errorf("%v came back as %v", in.At(row), out.At(row))
				}
			}
		})
	}
	group.Wait()
}

func TestACrashIsExplainedByItsPanicOrItsLastLine(t *testing.T) {
	for stderr, want := range map[string]string{
		"":                                      "",
		"log\nfatal error: deadlock\n\nstack\n": "fatal error: deadlock",
		"\nthread 'main' panicked at a.rs:1:2:\nboom\nnote: more\n": "panicked at a.rs:1:2: boom",
		"first\nlast\n": "last",
	} {
		if got := stderrBuffer(stderr).crashMessage(); got != want {
			t.Errorf("%q gave %q", stderr, got)
		}
	}

	var c stderrBuffer
	for range 3 {
		fmt.Fprint(&c, strings.Repeat("x", maxStderrBytes-1))
	}
	if len(c) != maxStderrBytes {
		t.Errorf("%d bytes were kept", len(c))
	}
}

func TestACallThatGivesMuchStopsEarly(t *testing.T) {
	f := withLimits(loadGuest(t)["text_of_size"], generousLimits)
	out := columnOf()
	f.setRowsPerRequest(2)
	sizes := repeated(value.Int(maxCallTextBytes), 50)
	err := f.Call([]*column.Column{sizes}, 0, 50, out)
	if err != nil || out.Len() < 1 || out.Len() > 2 {
		t.Errorf("got %d rows, and %v", out.Len(), err)
	}
}
