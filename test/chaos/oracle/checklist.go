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
	// due has the records that have yet to come under each id, in order. An id stays when all have come.
	due map[K][]V
}

// expect notes that a record must come, after any others with its id.
func (c *checklist[K, V]) expect(id K, want V) {
	if c.due == nil {
		c.due = map[K][]V{}
	}
	c.due[id] = append(c.due[id], want)
	c.Expected++
}

// enter counts a record that has come. The function right compares it with the expected value.
func (c *checklist[K, V]) enter(id K, got string, right func(V) bool) {
	due, expected := c.due[id]
	switch {
	case !expected:
		c.count(&c.Wrong, "not in the answer: %s", got)
		return
	case len(due) == 0:
		c.count(&c.Repeated, "repeated: %s", got)
		return
	case !right(due[0]):
		c.count(&c.Wrong, "wrong or out of order: %s, where the answer has %v", got, due[0])
	}
	c.due[id] = due[1:]
}

// close counts all that has not come as lost.
func (c *checklist[K, V]) close() Tally {
	for _, due := range c.due {
		for _, want := range due {
			c.count(&c.Lost, "lost: %v", want)
		}
	}
	return c.Tally
}
