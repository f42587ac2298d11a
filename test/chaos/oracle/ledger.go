package oracle

import "fmt"

const examplesOfEach = 3

// Tally is how one topic compares with the answer.
type Tally struct {
	Expected int
	Lost     int // never came
	Repeated int // came again, with whatever value
	Wrong    int // came with another value or out of order, or should not have come
	Examples []string
}

// Exact reports whether everything came once, as it should.
func (t Tally) Exact() bool { return t.Lost+t.Repeated+t.Wrong == 0 }

// ledger ticks off what is expected.
type ledger[K comparable, V any] struct {
	want  map[K]V
	seen  map[K]bool
	tally Tally
}

func newLedger[K comparable, V any](want map[K]V) ledger[K, V] {
	return ledger[K, V]{want: want, seen: map[K]bool{}, tally: Tally{Expected: len(want)}}
}

func (l *ledger[K, V]) enter(id K, got string, right func(V) bool) {
	switch want, expected := l.want[id]; {
	case !expected:
		l.count(&l.tally.Wrong, "not in the answer: %s", got)
	case l.seen[id]:
		l.count(&l.tally.Repeated, "repeated: %s", got)
	case !right(want):
		l.count(&l.tally.Wrong, "wrong or out of order: %s, where the answer has %v", got, want)
	}
	l.seen[id] = true
}

func (l *ledger[K, V]) close() Tally {
	for id, want := range l.want {
		if !l.seen[id] {
			l.count(&l.tally.Lost, "lost: %v", want)
		}
	}
	return l.tally
}

func (l *ledger[K, V]) count(counter *int, format string, args ...any) {
	*counter++
	if *counter <= examplesOfEach {
		l.tally.Examples = append(l.tally.Examples, fmt.Sprintf(format, args...))
	}
}
