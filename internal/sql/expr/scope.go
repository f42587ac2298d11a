package expr

import (
	"slices"
	"time"

	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/value"
)

// batchKernel appends a value for each of the rows [from, to). It stops at a row
// that fails, and may stop early, after one row at least, where they take long or give much.
type batchKernel func(args []*column.Column, from, to int, out *column.Column) error

// Scope is what the Evaluators over one batch of rows share. Most functions are
// cheap, and are computed for every row. One with a batchKernel is called only for
// the rows that need it, and once for each however often the query names it.
//
// A batch is cut short where an expression has given much text, so callers go by Rows, and
// evaluate the other rows in a later batch.
type Scope struct {
	// Patience, unless it is zero, is how long a function may take before the batch is cut short.
	Patience time.Duration

	calls    map[string]*sharedCall
	rows     int
	dropped  []bool
	failures []Failure
	losses   []Loss
}

// Failure is a row for which a function failed.
type Failure struct {
	Row     int
	Message string
}

// Calls reports whether any function takes batches. If none does, no row fails or needs a Drop.
func (s *Scope) Calls() bool { return len(s.calls) > 0 }

// Begin starts a batch.
func (s *Scope) Begin(rows int) {
	s.rows = rows
	s.losses = s.losses[:0]
	if !s.Calls() {
		return
	}
	s.dropped = append(s.dropped[:0], make([]bool, rows)...)
	s.failures = s.failures[:0]
	for _, c := range s.calls {
		c.values.Reset()
		c.at = append(c.at[:0], make([]int32, rows)...)
	}
}

// Rows returns how many of the batch's rows count. That is one at least, if it had any.
func (s *Scope) Rows() int { return s.rows }

// Cut ends the batch before a row, unless it ends sooner. The first row always counts.
func (s *Scope) Cut(row int) { s.rows = min(s.rows, max(row, 1)) }

// Losses returns those since the last call. They are valid until the next Eval.
func (s *Scope) Losses() []Loss {
	losses := s.losses
	s.losses = s.losses[:0]
	return losses
}

// Drop says that a row needs no more values. A row that fails is dropped.
func (s *Scope) Drop(row int) { s.dropped[row] = true }

// Failures returns those since the last call. They are valid until the next Eval.
func (s *Scope) Failures() []Failure {
	failures := s.failures
	s.failures = s.failures[:0]
	return failures
}

// sharedCall holds what one call has given for the batch.
type sharedCall struct {
	name   string
	kernel batchKernel
	values column.Column
	at     []int32 // by row: its place in values, from 1

	todo     []int
	gathered []column.Column
	args     []*column.Column
}

func (s *Scope) share(e *Expr) *sharedCall {
	if s.calls == nil {
		s.calls = map[string]*sharedCall{}
	}
	text := e.String()
	if s.calls[text] == nil {
		s.calls[text] = &sharedCall{name: e.text, kernel: e.call.newBatch(), gathered: column.New(len(e.call.args))}
	}
	return s.calls[text]
}

// eval returns a call's values for the wanted rows, perhaps in out. The others may be NULL.
func (s *Scope) eval(c *sharedCall, args []*column.Column, wanted []bool, out *column.Column) *column.Column {
	c.todo = c.todo[:0]
	for row := range s.rows {
		if c.at[row] == 0 && !s.dropped[row] && (wanted == nil || wanted[row]) {
			c.todo = append(c.todo, row)
		}
	}
	if len(c.todo) < s.rows {
		args = c.gather(args)
	}
	s.run(c, args)
	if c.values.Len() == len(c.at) && slices.IsSorted(c.at) {
		return &c.values
	}
	for _, at := range c.at {
		if at == 0 {
			out.Append(value.Null)
		} else {
			out.Append(c.values.At(int(at - 1)))
		}
	}
	return out
}

// gather returns the arguments of the rows to do.
func (c *sharedCall) gather(args []*column.Column) []*column.Column {
	c.args = c.args[:0]
	for i, arg := range args {
		c.gathered[i].Reset()
		for _, row := range c.todo {
			c.gathered[i].Append(arg.At(row))
		}
		c.args = append(c.args, &c.gathered[i])
	}
	return c.args
}

func (s *Scope) run(c *sharedCall, args []*column.Column) {
	first := c.values.Len()
	began := time.Now()
	for done := 0; done < len(c.todo); {
		if done > 0 && (s.Patience > 0 && time.Since(began) > s.Patience || c.values.TextSize() > maxTextBytes) {
			s.Cut(c.todo[done])
			return
		}
		if err := c.kernel(args, done, len(c.todo), &c.values); err != nil {
			row := c.todo[c.values.Len()-first]
			s.failures = append(s.failures, Failure{row, c.name + "(): " + err.Error()})
			s.dropped[row] = true
			c.values.Append(value.Null)
		}
		for ; done < c.values.Len()-first; done++ {
			c.at[c.todo[done]] = int32(first + done + 1)
		}
	}
}
