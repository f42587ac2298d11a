package expr

import (
	"slices"

	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
)

// Table is what a lookup reads. It must be comparable, and safe for concurrent use.
type Table interface {
	// NewFinder returns a Finder for one goroutine.
	NewFinder() Finder
	// Count takes the outcomes of lookups, for the table's statistics.
	Count(matches []Match)
	// Refusal says why a row is rejected, given a Match that is Forgotten or Unloaded.
	Refusal(Match) record.Rejection
}

// Finder looks up a batch of rows in a Table.
type Finder interface {
	// Find replaces the contents of found with an entry for each of wanted's rows, and looks up those that are true. It
	// may stop early, after at least one wanted row, once the columns have more than maxText bytes of text.
	Find(args []*column.Column, wanted []bool, maxText int, found *Found)
}

// Found is what a Finder has found for the first rows of a batch.
type Found struct {
	Matches []Match
	// Columns are the table's columns. They are NULL in a row that is not Matched.
	Columns []column.Column
}

// Match is the outcome of one row's lookup.
type Match uint8

// The outcomes. The last two reject the row.
const (
	NotLookedUp Match = iota
	Matched
	Unmatched
	NullKey   // a part of the row's key is NULL, so it can match nothing
	Untimed   // the row has no time, by which to choose a version
	Forgotten // the table has dropped the version that the row may need
	Unloaded  // the table has not been read yet
)

// MatchColumn stands for a column that says whether a table has a matching row. It is NULL only if the row is
// Untimed, so that a filter does not hide that fault.
const MatchColumn = -1

// lookup is the part of an Expr that reads one column of a table.
type lookup struct {
	table  Table
	column int // or MatchColumn
}

// Lookup returns an expression for a column of the table's row that the arguments find. The name is spelled as a
// function's is, and must tell the table and the column from any other.
//
// In one Scope, the lookups of one table with equal arguments find each row once, and so read one version of it.
func Lookup(name string, table Table, index int, t *format.Type, args ...*Expr) *Expr {
	c := &call{args: args}
	e := c.toExpr(name, t)
	e.lookup = &lookup{table: table, column: index}
	return e
}

// IsLookup reports whether the expression itself is a Lookup.
func (e *Expr) IsLookup() bool { return e.lookup != nil }

// LooksUp reports whether the expression reads a table, at any depth.
func (e *Expr) LooksUp() bool {
	_, args := e.Parts()
	return e.IsLookup() || slices.ContainsFunc(args, (*Expr).LooksUp)
}

// sharedLookup holds what the lookups of one table with equal arguments have found in the current batch.
type sharedLookup struct {
	table     Table
	finder    Finder
	spellings []string // of the arguments
	arguments []*Evaluator

	columns []*column.Column // the arguments' values for the last round
	losses  []Loss           // the arguments' losses in the rows that have been looked up

	// rounds[:used] have the results of each call of the finder. There is more than one only if a condition has kept
	// rows from an earlier call. A row is looked up in at most one round.
	rounds []*Found
	used   int
	wanted []bool
}

// shareLookup returns the sharedLookup of the table and the arguments of e.
func (s *Scope) shareLookup(e *Expr) *sharedLookup {
	var spellings []string
	for _, arg := range e.call.args {
		spellings = append(spellings, arg.String())
	}
	for _, l := range s.lookups {
		if l.table == e.lookup.table && slices.Equal(l.spellings, spellings) {
			return l
		}
	}

	l := &sharedLookup{table: e.lookup.table, finder: e.lookup.table.NewFinder(), spellings: spellings}
	for _, arg := range e.call.args {
		l.arguments = append(l.arguments, s.NewEvaluator(arg))
	}
	s.lookups = append(s.lookups, l)
	return l
}

// CountLookups adds the lookups of the batch's first rows to their tables' statistics. It is for a Scope with
// CountsLookupsLater, and is called once for a batch.
func (s *Scope) CountLookups(rows int) {
	for _, l := range s.lookups {
		for _, round := range l.rounds[:l.used] {
			l.table.Count(round.Matches[:min(rows, len(round.Matches))])
		}
	}
}

// begin starts a batch.
func (l *sharedLookup) begin() {
	l.used = 0
	l.columns = l.columns[:0]
	l.losses = l.losses[:0]
}

// evalFor computes the wanted rows of an Evaluator of one of the table's columns.
func (l *sharedLookup) evalFor(ev *Evaluator, inputs []column.Column, rows int, wanted []bool) *column.Column {
	s := ev.scope
	if l.listPending(s, wanted) {
		l.evalArguments(inputs, rows)
		if l.listPending(s, wanted) { // an argument may have failed for some rows, or have cut the batch
			l.findPending(s)
		}
	}

	results := l.results(ev.expr.lookup.column, rows, &ev.out)
	for _, arg := range l.columns {
		results.MarkLike(0, arg)
	}
	ev.losses = append(ev.losses, l.losses...)
	return results
}

// evalArguments evaluates the arguments for the rows that listPending has noted.
func (l *sharedLookup) evalArguments(inputs []column.Column, rows int) {
	l.columns = l.columns[:0]
	for _, arg := range l.arguments {
		l.columns = append(l.columns, arg.eval(inputs, rows, l.wanted))
		for _, loss := range arg.losses {
			if l.wanted[loss.Row] {
				l.losses = append(l.losses, loss)
			}
		}
	}
}

// results returns a column of what has been found, either in a round's own columns or in out.
func (l *sharedLookup) results(index, rows int, out *column.Column) *column.Column {
	rounds := l.rounds[:l.used]
	if index == MatchColumn {
		truths := out.Extend(value.KindBool, rows)
		for _, round := range rounds {
			for row, match := range round.Matches {
				switch match {
				case Matched:
					truths[row] = 1
				case Untimed:
					out.Set(row, value.KindNull, 0)
				}
			}
		}
		return out
	}
	if len(rounds) == 1 && len(rounds[0].Matches) == rows {
		return &rounds[0].Columns[index]
	}

	for row := range rows {
		v := value.Null
		for _, round := range rounds {
			if row < len(round.Matches) && round.Matches[row] == Matched {
				v = round.Columns[index].At(row)
			}
		}
		out.Append(v)
	}
	return out
}

// listPending notes which rows are needed and have not been looked up, and reports whether there are any.
func (l *sharedLookup) listPending(s *Scope, wanted []bool) bool {
	l.wanted = append(l.wanted[:0], make([]bool, len(s.dropped))...)
	pending := l.wanted[:s.rows]
	for row, isDropped := range s.dropped[:s.rows] {
		pending[row] = !isDropped && (wanted == nil || wanted[row])
	}
	for _, round := range l.rounds[:l.used] {
		for row, match := range round.Matches[:len(pending)] { // a round that stops early cuts the batch
			pending[row] = pending[row] && match == NotLookedUp
		}
	}
	return slices.Contains(pending, true)
}

// findPending looks up the rows that listPending has noted, as a new round. It may cut the batch.
func (l *sharedLookup) findPending(s *Scope) {
	if l.used == len(l.rounds) {
		l.rounds = append(l.rounds, &Found{})
	}
	round := l.rounds[l.used]
	l.used++

	l.finder.Find(l.columns, l.wanted[:s.rows], maxTextBytes, round)
	s.Cut(len(round.Matches))
	if !s.CountsLookupsLater {
		l.table.Count(round.Matches)
	}
	for row, match := range round.Matches {
		if match >= Forgotten {
			why := l.table.Refusal(match)
			s.failures = append(s.failures, Failure{Row: row, Reason: why.Reason, Message: why.Detail})
			s.dropped[row] = true
		}
	}
}
