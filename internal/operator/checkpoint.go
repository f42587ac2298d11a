package operator

import (
	"fmt"
	"iter"

	"github.com/sessionizer/sessionizer/internal/data/groupkey"
	"github.com/sessionizer/sessionizer/internal/data/wire"
	"github.com/sessionizer/sessionizer/internal/operator/reorder"
	"github.com/sessionizer/sessionizer/internal/sql/aggregate"
	"github.com/sessionizer/sessionizer/internal/sql/windowspec"
)

// Stored is one section of a chain, and how to read it.
type Stored struct {
	wire.Section
	Migration
	// Origin is OwnChain, unless the operator joins keys from several others. It then numbers those, from 1. The
	// sections of one origin come together, and are from one call of Export. Two origins may have the same key.
	Origin int
	// Feeds is set in a join if a later stage reads the results.
	Feeds bool
	// Admit, unless it is nil, is given the stored size of each piece of sessions that the restore has converted from
	// a former window, before the piece takes memory. Its error ends the restore.
	Admit func(bytes int) error
}

// OwnChain is the Origin of a section in an operator's own chain.
const OwnChain = 0

// Migration says how to read a section that was written with other aggregates or session rules. It
// is zero for any other section.
type Migration struct {
	Accumulators *aggregate.Migration
	Rows         *reorder.Migration
	// Session is set if the stage's gap or rules have changed since the section, even if they have changed back.
	// The sections between two changes share one FormerSession.
	Session *FormerSession
	// Inherited is set if the stage inherits sessions, and numbered its windows otherwise under their former rules.
	Inherited *windowspec.Fixed
}

// FormerSession is the gap and the rules under which a run of sections was written.
type FormerSession struct {
	Window windowspec.Session
	// SplitIndexes has, for each expression in the split_on of the next window, its index in Window's, or -1.
	SplitIndexes []int
	// Feeds means that a later stage reads the sessions, and has been promised that none ends before its watermark.
	Feeds bool

	// The rest serves a stage that aggregates. An operator of the former window reads the sections, and the
	// Accumulators and the Rows of their Migration lead to that operator's aggregates and values.

	// Values counts the stage's values, and then the inputs of Window.
	Values int
	// Aggregates are the stage's, and then count(*) if the stage has not kept it since. Count is its index.
	Aggregates []aggregate.Spec
	Count      int
	// Handover leads from those aggregates to the stage's. It is nil if they are the same.
	Handover *aggregate.Migration
}

// WrongKind returns the error for a section that another operator wrote.
func WrongKind(kind byte) error {
	return fmt.Errorf("it has a section of kind %d where this query's windows belong", kind)
}

// maxTime is far beyond the time of any event, and far enough from the ends of
// int64 that adding durations to it cannot overflow.
const maxTime = 1 << 61

// ValidTime reports whether an event or a window's bound can have a time. Restore
// refuses any other time, because timers would overflow on it.
func ValidTime(t int64) bool { return -maxTime <= t && t <= maxTime }

// ValidWindow reports whether a window can have the given bounds.
func ValidWindow(start, end int64) bool { return ValidTime(start) && ValidTime(end) && start <= end }

// ValidKey reports whether a stored key has the layout, after a prefix of the given length.
func ValidKey(layout groupkey.Layout, prefixBytes int, stored string) bool {
	return len(stored) >= prefixBytes && layout.IsValid(stored[prefixBytes:])
}

// StoredKey returns the stored key of a row that has the columns of Output.ValuesWithKeys.
func StoredKey(row reorder.Row) string { return row.Columns[len(row.Columns)-1].Text(row.Index) }

// IsValidRow reports whether a restored row, with the columns of Output.ValuesWithKeys, has a sound time and key.
func IsValidRow(row reorder.Row, layout groupkey.Layout) bool {
	return ValidTime(row.Time) && ValidKey(layout, 0, StoredKey(row))
}

// Export yields all of an operator's state as a base, in sections of about the given size. A section is valid
// until the next. The operator's changes count as written afterwards, and a base in progress is lost.
func Export(source Checkpointer, sectionBytes int) iter.Seq[wire.Section] {
	return func(yield func(wire.Section) bool) {
		buffer := source.AppendChanges(nil) // so that the base has no removals
		source.BeginBase()
		for complete := false; !complete; {
			complete = source.SweepBase(sectionBytes)
			buffer = source.AppendChanges(buffer[:0])
			if !yield(wire.NewReader(buffer).Section()) {
				return
			}
		}
	}
}
