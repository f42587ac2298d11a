package engine

import (
	"encoding/binary"
	"slices"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/data/wire"
	"github.com/sessionizer/sessionizer/internal/engine/exchange"
	"github.com/sessionizer/sessionizer/internal/engine/watermark"
	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/operator/dedup"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
	"github.com/sessionizer/sessionizer/internal/sql/plan"
)

// Remnant is the part of a task's state that means the same under every query. It is all that is left of a task
// that holds no window, row or key, apart from event ids and erasures.
type Remnant struct {
	Time    exchange.Time
	Flushed Flushed
	// These are only of an input partition.
	Cursor    record.Cursor
	Generator watermark.Generator
}

// Flushed says which ids the windows that have come out may have.
type Flushed struct {
	Count     uint64 // of the flushes
	LastStart int64  // no lower than the start of any window that had come out when the last flush ended
}

// NoRemnant returns the Remnant of a task that has read nothing.
func NoRemnant() Remnant {
	return Remnant{
		Time:      exchange.NoTime,
		Flushed:   Flushed{LastStart: operator.NoWatermark},
		Generator: watermark.New(),
	}
}

// Max returns the Flushed that covers the windows of both.
func (f Flushed) Max(other Flushed) Flushed {
	return Flushed{Count: max(f.Count, other.Count), LastStart: max(f.LastStart, other.LastStart)}
}

// Successor returns what gives a task that goes on from the Remnant other ids than those of any window that has
// come out. It counts the change as a flush.
func (r *Remnant) Successor() Flushed {
	lastStart := max(r.Flushed.LastStart, operator.Shift(r.Time.Watermark, -1))
	if lastStart == operator.NoWatermark {
		return r.Flushed
	}
	return Flushed{Count: r.Flushed.Count + 1, LastStart: lastStart}
}

// ReadRemnant reads the last checkpoint of any task of any query, in which no flush is in progress. Only an operator
// can read its own watermark, so the caller gives the task's.
func ReadRemnant(checkpoint []byte, watermark int64) (Remnant, error) {
	remnant := NoRemnant()
	remnant.Time.Watermark = watermark
	sections := wire.NewReader(checkpoint)
	for sections.Len() > 0 {
		if err := remnant.readSection(sections.Section()); err != nil {
			return Remnant{}, err
		}
	}
	return remnant, sections.End()
}

func (r *Remnant) readSection(section wire.Section) error {
	content := wire.NewReader(section.Content)
	switch section.Kind {
	case wire.SourceTime:
		r.Time.Watermark = content.Varint()
		r.Time.EventWatermark = content.Varint()
	case wire.EventWatermark:
		r.Time.EventWatermark = content.Varint()
	case wire.Flushes:
		r.Flushed.Count = content.Uvarint()
		for content.Len() > 0 {
			r.Flushed.LastStart = max(r.Flushed.LastStart, content.Varint())
		}
	case wire.WatermarkGenerator:
		return r.Generator.Restore(section.Content)
	case wire.EventCursor:
		return r.Cursor.Restore(section.Content)
	}
	return content.Err()
}

// BeginBase does nothing, since a Remnant's checkpoint is whole.
func (r *Remnant) BeginBase() {}

// SweepBase reports true, since a Remnant's checkpoint is whole.
func (r *Remnant) SweepBase(int) (complete bool) { return true }

// AppendChanges appends a checkpoint that only ReadRemnant reads.
func (r *Remnant) AppendChanges(dst []byte) []byte {
	dst = wire.AppendSection(dst, wire.SourceTime, func(dst []byte) []byte {
		dst = binary.AppendVarint(dst, r.Time.Watermark)
		return binary.AppendVarint(dst, r.Time.EventWatermark)
	})
	dst = r.Generator.AppendSection(dst)
	flushes := r.Flushed.state(1)
	dst = flushes.appendSection(dst)
	return r.Cursor.AppendSection(dst)
}

func (f Flushed) state(stages int) flushState {
	state := newFlushState(stages)
	state.count = f.Count
	for i := range state.stages {
		state.stages[i].lastStart = f.LastStart
	}
	return state
}

// GoOnFrom gives a new State all that a Remnant has.
func (s *State) GoOnFrom(remnant *Remnant) {
	s.flush = remnant.Flushed.state(len(s.operators))
	s.cursor = remnant.Cursor
	s.generator = remnant.Generator
	s.Raise(remnant.Time)
}

// HasKeyOf reports whether the job's first stage has the key of a query with the stored identity. Event ids and
// erasures count only within their key.
func (j *Job) HasKeyOf(stored plan.Identity) bool {
	return slices.EqualFunc(stored.Stages[0].Keys, j.stage(0).Keys, func(spelling string, key *expr.Expr) bool {
		return stored.Spells(spelling, key.String())
	})
}

// Erasures returns the number of erased subjects that are remembered.
func (s *State) Erasures() int { return s.erased.Len() }

// Inherit adds the event ids and the erasures in a checkpoint of another query to a new State, which runs the first
// stage on the partition with the given number. The job must have that query's key. The state's chain must start
// with a base.
func (s *State) Inherit(stored plan.Identity, checkpoint []byte, number int) error {
	sections := wire.NewReader(checkpoint)
	for sections.Len() > 0 {
		var err error
		section := sections.Section()
		switch section.Kind {
		case wire.SeenIDsByKeyGroup, wire.SeenIDs:
			err = s.inheritIDs(stored, section, number)
		case wire.ErasedSubjects:
			err = s.inheritErasures(section.Content)
		}
		if err != nil {
			return err
		}
	}
	return sections.End()
}

// inheritIDs leaves out the ids of another DEDUP_BY, and those of keys that a shuffle takes elsewhere.
func (s *State) inheritIDs(stored plan.Identity, section wire.Section, number int) error {
	r := wire.NewReader(section.Content)
	dedupBy := string(r.Bytes())
	if s.seen == nil || !stored.Spells(dedupBy, s.job.stage(0).EventIDText()) {
		return r.Err()
	}

	ids := r.Take(r.Len())
	hasGroups := section.Kind == wire.SeenIDsByKeyGroup
	if hasGroups && s.In != nil {
		divided, err := dedup.Divide(ids, s.In.Partitions)
		if err != nil {
			return err
		}
		ids = divided[number]
	}
	return s.seen.ReadChanges(ids, hasGroups, s.expiry())
}

func (s *State) inheritErasures(content []byte) error {
	if s.job.subjectLayout() == 0 {
		return nil
	}
	subjects := newErasedSet(s.job)
	err := subjects.ReadSection(content)
	s.erased.Join(subjects)
	return err
}
