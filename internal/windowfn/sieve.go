package windowfn

import (
	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/operator/reorder"
	"github.com/sessionizer/sessionizer/internal/sql/windowspec"
)

// Sieve spares a shuffle the rows that cannot be among a Top-N, since others of their own
// batch beat them. It remembers nothing from one batch to the next.
type Sieve struct {
	ranking
	window     windowspec.Fixed
	partitions []partition
	numbers    map[string]int // of the partitions in use
	key        []byte
}

// sievedPartitions bounds the work. With more in one batch, each has few rows to lose.
const sievedPartitions = 256

// NewSieve returns nil unless the plan is a Top-N in which each row has one window, which follows from the row.
func NewSieve(plan *windowspec.Over, window windowspec.Fixed) *Sieve {
	if plan.Top.Limit == 0 || !window.IsSet() || window.Slides() {
		return nil
	}
	return &Sieve{ranking: newRanking(plan), window: window, numbers: map[string]int{}}
}

// Sift takes rows out of in.Rows. None of them may be late.
func (s *Sieve) Sift(in *operator.Events) {
	kept := in.Rows[:0]
	for _, i := range in.Rows {
		row := reorder.Row{Time: in.Times[i], Position: in.Positions[i], Columns: in.Values, Index: int(i)}
		if p := s.partitionOf(row, in.Keys.Identity(row.Index)); p != nil {
			p.rows.add(row)
			if !s.admit(p) {
				continue
			}
		}
		kept = append(kept, i)
	}
	in.Rows = kept
	for i := range len(s.numbers) {
		p := &s.partitions[i]
		p.rows.clear()
		p.top = candidates{}
	}
	clear(s.numbers)
}

// partitionOf returns nil if there are too many.
func (s *Sieve) partitionOf(row reorder.Row, identity string) *partition {
	s.key = append(s.window.First(row.Time, row.Columns, row.Index).AppendPrefix(s.key[:0]), identity...)
	number, found := s.numbers[string(s.key)]
	if !found {
		number = len(s.numbers)
		if number == sievedPartitions {
			return nil
		}
		s.numbers[string(s.key)] = number
		if number == len(s.partitions) {
			s.partitions = append(s.partitions, partition{rows: log{width: firstValueCell + len(row.Columns)}})
		}
	}
	return &s.partitions[number]
}
