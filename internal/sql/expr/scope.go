package expr

import (
	"cmp"
	"slices"
	"time"

	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/data/value"
)

// Scope holds what the Evaluators over one batch of rows share. The zero Scope is ready to use.
//
// Most functions are cheap, and are computed for every row. A function with a batchKernel is called only for the rows
// that need it, and only once for each row, however often the query repeats the call. So is a table's Finder.
//
// A batch is cut short where an expression has given much text, or a user's function has taken long. Callers must
// therefore go by Rows, and evaluate the other rows in a later batch.
type Scope struct {
	// CallBudget is how long one call of a user's function may take over a batch before the batch is cut short. Zero
	// means no limit. The time is measured by External.Now.
	CallBudget time.Duration
	// CountsLookupsLater suits a caller that may evaluate a batch's last rows again. It must then call CountLookups.
	CountsLookupsLater bool

	calls    map[string]*sharedCall // by spelling
	rows     int                    // how many rows of the batch count
	dropped  []bool                 // by row; kept only if there are calls
	lookups  []*sharedLookup
	failures []Failure
	losses   []Loss

	// These are set only in the Scope of a lambda's body.
	captured []capturedValue
	work     *int // shared with the lambdas around and inside it; see maxWork
}

// Failure is a row for which a function or a lookup failed.
type Failure struct {
	Row     int
	Reason  record.Reason
	Message string
}

// HasBatchCalls reports whether there is a lookup, or a function with a batchKernel. If not, no row fails, and Drop
// must not be called.
func (s *Scope) HasBatchCalls() bool { return len(s.calls) > 0 || len(s.lookups) > 0 }

// Begin starts a batch.
func (s *Scope) Begin(rows int) {
	s.rows = rows
	s.losses = s.losses[:0]
	if !s.HasBatchCalls() {
		return
	}

	s.dropped = append(s.dropped[:0], make([]bool, rows)...)
	s.failures = s.failures[:0]
	for _, l := range s.lookups {
		l.begin()
	}
	for _, c := range s.calls {
		c.values.Reset()
		if c.iterator != nil {
			clear(c.iterator.losses)
		}
		c.at = append(c.at[:0], make([]int32, rows)...)
	}
}

// Rows returns how many of the batch's rows count. That is at least one, if the batch had any.
func (s *Scope) Rows() int { return s.rows }

// Cut ends the batch before a row, unless it ends sooner. The first row always counts.
func (s *Scope) Cut(row int) { s.rows = min(s.rows, max(row, 1)) }

// Losses returns the losses since it was last called in this batch. They are valid until the next Eval.
func (s *Scope) Losses() []Loss {
	losses := s.losses
	s.losses = s.losses[:0]
	return losses
}

// Drop says that a row needs no more values. A row that fails is dropped.
func (s *Scope) Drop(row int) { s.dropped[row] = true }

// Failures returns the failures since it was last called in this batch. They are valid until the next Eval.
func (s *Scope) Failures() []Failure {
	failures := s.failures
	s.failures = s.failures[:0]
	return failures
}

// sharedCall caches the results of one call with a batchKernel, for the current batch.
type sharedCall struct {
	name     string
	kernel   batchKernel
	now      func() time.Time // the clock of a user's function, or nil
	iterator *iterator        // nil unless the call has a lambda

	values column.Column // the results, in the order in which they were computed
	at     []int32       // for each row, 1 + the index of its result in values, or 0 if it has none yet

	pending  []int            // the rows that are being computed
	gathered []column.Column  // the arguments of the pending rows, if those are not all the rows
	args     []*column.Column // pointers to the gathered columns
}

// share returns the sharedCall of all the calls that are spelled as e is.
func (s *Scope) share(e *Expr) *sharedCall {
	spelling := e.String()
	if c, ok := s.calls[spelling]; ok {
		return c
	}

	c := &sharedCall{
		name:     e.text,
		gathered: column.New(len(e.call.args)),
	}
	if e.call.iteration != nil {
		c.iterator = newIterator(e.call.iteration, s)
		c.kernel = c.iterator.computeRow
	} else {
		c.kernel = e.call.newBatch()
	}
	if f := cmp.Or(e.call.external, e.Body().firstExternal()); f != nil {
		c.now = f.Now
	}

	if s.calls == nil {
		s.calls = map[string]*sharedCall{}
	}
	s.calls[spelling] = c
	return c
}

// eval returns a call's values for the wanted rows, either in its cache or in out. The other rows may be NULL.
func (s *Scope) eval(c *sharedCall, args []*column.Column, wanted []bool, out *column.Column) *column.Column {
	c.pending = c.pending[:0]
	for row := range s.rows {
		if c.at[row] == 0 && !s.dropped[row] && (wanted == nil || wanted[row]) {
			c.pending = append(c.pending, row)
		}
	}
	if len(c.pending) < s.rows {
		args = c.gather(args)
	}
	s.run(c, args)

	if c.values.Len() == len(c.at) && slices.IsSorted(c.at) { // the cache has every row, in order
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

// gather returns columns that hold the arguments of only the pending rows.
func (c *sharedCall) gather(args []*column.Column) []*column.Column {
	c.args = c.args[:0]
	for i, arg := range args {
		c.gathered[i].Reset()
		for _, row := range c.pending {
			c.gathered[i].Append(arg.At(row))
		}
		c.args = append(c.args, &c.gathered[i])
	}
	return c.args
}

// run computes the pending rows, whose arguments are in args. It may cut the batch before it has done them all.
func (s *Scope) run(c *sharedCall, args []*column.Column) {
	var began time.Time
	if c.now != nil {
		began = c.now()
	}

	first := c.values.Len()
	for done := 0; done < len(c.pending); {
		if done > 0 && (c.values.TextSize() > maxTextBytes || s.isOverdue(c, began)) {
			s.Cut(c.pending[done])
			return
		}

		if err := c.kernel(args, done, len(c.pending), &c.values); err != nil {
			row := c.pending[c.values.Len()-first]
			message := c.name + "(): " + err.Error()
			s.failures = append(s.failures, Failure{Row: row, Reason: record.FunctionFailed, Message: message})
			s.dropped[row] = true
			c.values.Append(value.Null)
		}
		for ; done < c.values.Len()-first; done++ {
			c.at[c.pending[done]] = int32(first + done + 1)
		}
	}
}

// isOverdue reports whether a call that began at the given time has outlasted the Scope's CallBudget.
func (s *Scope) isOverdue(c *sharedCall, began time.Time) bool {
	return s.CallBudget > 0 && c.now != nil && c.now().Sub(began) > s.CallBudget
}
