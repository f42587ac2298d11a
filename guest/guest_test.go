package guest

import (
	"bytes"
	"errors"
	"math"
	"strings"
	"testing"
	"time"
)

func encoded(values ...Value) []byte {
	var b batch
	for _, v := range values {
		b.add(v)
	}
	return b.results
}

func TestABatchStopsAtAFailureOrWhenItHasEnough(t *testing.T) {
	large := String(strings.Repeat("x", maxResultBytes))
	f := Function{Call: func(args []Value) (Value, error) {
		switch args[0] {
		case Int(1):
			return Int(9), errors.New("no")
		case Int(2):
			panic(errors.New("never"))
		}
		return args[1], nil
	}}
	for name, c := range map[string]struct {
		first, second Value // the arguments of the middle row
		want          []Value
	}{
		"whole":  {Null(), JSON("[]"), []Value{String("a"), JSON("[]"), Float(1.5)}},
		"error":  {Int(1), Null(), []Value{String("a"), {kind: kindError, text: "no"}}},
		"panic":  {Int(2), Null(), []Value{String("a"), {kind: kindError, text: "panic: never"}}},
		"enough": {Null(), large, []Value{String("a"), large}},
	} {
		rows := encoded(Null(), String("a"), c.first, c.second, Null(), Float(1.5))
		b := batch{input: append(make([]byte, progressSize), rows...)}
		b.run(&f, 3, 2)
		if !bytes.Equal(b.results, encoded(c.want...)) || int(b.input[0]) != len(c.want)-1 {
			t.Errorf("%s: reached row %d, with the results %.80q", name, b.input[0], b.results)
		}
	}
}

func TestTheListHasALineForEachFunction(t *testing.T) {
	got := string(appendList(nil, []Function{{Name: "a"}, {Name: "b", MinArgs: 1, MaxArgs: 2, Returns: KindJSON}}))
	if want := "a 0 0 any\nb 1 2 json\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func checkRead[T comparable](t *testing.T, read func(Value) (T, bool), v Value, want T) {
	t.Helper()
	if got, ok := read(v); got != want || !ok {
		t.Errorf("%v read as %v, %t", v, got, ok)
	}
	var zero T
	if got, ok := read(Null()); got != zero || ok {
		t.Errorf("NULL read as %v, %t", got, ok)
	}
}

func TestValuesReadAsTheirKind(t *testing.T) {
	when := time.Date(2026, 3, 1, 10, 0, 0, 5000, time.UTC)
	checkRead(t, Value.Bool, Bool(true), true)
	checkRead(t, Value.Int, Int(-3), -3)
	checkRead(t, Value.Float, Float(1.5), 1.5)
	checkRead(t, Value.Float, Int(2), 2)
	checkRead(t, Value.Text, String("a"), "a")
	checkRead(t, Value.Time, Time(when), when)
	checkRead(t, Value.Interval, Interval(-time.Hour), -time.Hour)
	checkRead(t, Value.JSON, JSON("{}"), "{}")
	if d, ok := (Value{kind: KindInterval, bits: math.MaxInt64 / 10}).Interval(); ok {
		t.Errorf("an interval of over 292 years read as %v", d)
	}
}
