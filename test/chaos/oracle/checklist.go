package oracle

import "fmt"

const examplesOfEach = 3

// Tally is how one kind of record compares with the answer.
type Tally struct {
	Expected int
	Lost     int // never came
	Repeated int // came again, with whatever value
	Wrong    int // came with another value or out of order, or should not have come
	Examples []string
}

// Exact reports whether everything came once, as it should.
func (t Tally) Exact() bool { return t.Lost+t.Repeated+t.Wrong == 0 }

// count raises one of the tally's counters, and keeps its first few examples.
func (t *Tally) count(counter *int, format string, args ...any) {
	*counter++
	if *counter <= examplesOfEach {
		t.Examples = append(t.Examples, fmt.Sprintf(format, args...))
	}
}

// checklist ticks off the expected records as they come. Its zero value expects none.
type checklist[K comparable, V any] struct {
	Tally
	items map[K]item[V]
}

type item[V any] struct {
	want V
	due  int // the times that the record has yet to come
}

// expect notes that a record must come once more.
func (c *checklist[K, V]) expect(id K, want V) {
	if c.items == nil {
		c.items = map[K]item[V]{}
	}
	c.items[id] = item[V]{want: want, due: c.items[id].due + 1}
	c.Expected++
}

// enter counts a record that has come. The function right compares it with the expected value.
func (c *checklist[K, V]) enter(id K, got string, right func(V) bool) {
	it, expected := c.items[id]
	switch {
	case !expected:
		c.count(&c.Wrong, "not in the answer: %s", got)
		return
	case it.due == 0:
		c.count(&c.Repeated, "repeated: %s", got)
		return
	case !right(it.want):
		c.count(&c.Wrong, "wrong or out of order: %s, where the answer has %v", got, it.want)
	}
	it.due--
	c.items[id] = it
}

// close counts all that has not come as lost.
func (c *checklist[K, V]) close() Tally {
	for _, it := range c.items {
		for range it.due {
			c.count(&c.Lost, "lost: %v", it.want)
		}
	}
	return c.Tally
}
