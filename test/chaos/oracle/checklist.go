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

// checklist ticks off the expected records as they come.
type checklist[K comparable, V any] struct {
	want  map[K]V
	seen  map[K]bool
	tally Tally
}

func newChecklist[K comparable, V any](want map[K]V) checklist[K, V] {
	return checklist[K, V]{want: want, seen: map[K]bool{}, tally: Tally{Expected: len(want)}}
}

// enter counts a record that has come. The function right compares it with the expected value.
func (c *checklist[K, V]) enter(id K, got string, right func(V) bool) {
	switch want, expected := c.want[id]; {
	case !expected:
		c.count(&c.tally.Wrong, "not in the answer: %s", got)
	case c.seen[id]:
		c.count(&c.tally.Repeated, "repeated: %s", got)
	case !right(want):
		c.count(&c.tally.Wrong, "wrong or out of order: %s, where the answer has %v", got, want)
	}
	c.seen[id] = true
}

func (c *checklist[K, V]) close() Tally {
	for id, want := range c.want {
		if !c.seen[id] {
			c.count(&c.tally.Lost, "lost: %v", want)
		}
	}
	return c.tally
}

func (c *checklist[K, V]) count(counter *int, format string, args ...any) {
	*counter++
	if *counter <= examplesOfEach {
		c.tally.Examples = append(c.tally.Examples, fmt.Sprintf(format, args...))
	}
}
