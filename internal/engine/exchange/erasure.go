package exchange

import (
	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/value"
)

// An erasure crosses a shuffle as a row, so that it keeps its place among the rows of its source. The row's origin is
// a string, which holds the subject, and the columns of the Shape are NULL. So a receiver needs no setting for it.

// Erasure is a row of a batch that asks for all that is held for a subject to be erased.
type Erasure struct {
	Row int
	// Subject is a key of the plan's first stage, as package groupkey describes subjects.
	Subject string
	// Time is the request's event time, or operator.NoWatermark if it has none.
	Time int64
}

// Erase sends an erasure, after the rows so far, to the partition that has a key.
func (s *Sender) Erase(e Erasure, encodedKey string) {
	s.appendErasure(e, partitionOf(encodedKey, s.shape.Partitions))
}

// EraseEverywhere sends an erasure, after the rows so far, to every partition.
func (s *Sender) EraseEverywhere(e Erasure) {
	for partition := range int32(s.shape.Partitions) {
		s.appendErasure(e, partition)
	}
}

func (s *Sender) appendErasure(e Erasure, partition int32) {
	if len(e.Subject) > s.maxRowText {
		return // no row with such a key has crossed the shuffle
	}

	staged := s.parcel.open(&s.shape)
	staged.partitions = append(staged.partitions, partition)
	staged.batch[timeColumn].Append(value.Value{Kind: value.KindTime, Bits: e.Time})
	staged.batch[originColumn].Append(value.String(e.Subject))
	for i := fixedColumns; i < len(staged.batch); i++ {
		staged.batch[i].Append(value.Null)
	}
	s.parcel.encodeIfFull(&s.shape)
}

// hasErasures reports whether any of the rows with the given origins is an erasure.
func hasErasures(origins *column.Column) bool { return origins.Has(value.KindString) }

// AppendErasures appends the rows that are erasures, in order. They are valid for as long as the Rows are.
func (r Rows) AppendErasures(dst []Erasure) []Erasure {
	if len(r.Times) == 0 || !hasErasures(&r.fixedColumns[originColumn]) {
		return dst
	}
	origins := &r.fixedColumns[originColumn]
	for row, kind := range origins.AllKinds() {
		if kind == value.KindString {
			dst = append(dst, Erasure{Row: row, Subject: origins.Text(row), Time: r.Times[row]})
		}
	}
	return dst
}
