package windowfn

import (
	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/operator/reorder"
	"github.com/sessionizer/sessionizer/internal/sql/windowspec"
)

// TopNFilter spares a shuffle the rows that cannot be among a Top-N, because other rows
// of their own batch outrank them. It remembers nothing from one batch to the next.
type TopNFilter struct {
	ranker
	window     windowspec.Fixed
	partitions []partition
	indexes    map[string]int // of the partitions in use, by window prefix and encoded key
	keyBuffer  []byte
}

// maxFilteredPartitions bounds the work. With more partitions in one batch, each has few rows to lose.
const maxFilteredPartitions = 256

// NewTopNFilter returns nil unless the functions are a Top-N in which each row has one
// window, and that window follows from the row alone.
func NewTopNFilter(over *windowspec.Over, window windowspec.Fixed) *TopNFilter {
	if over.Top.Limit == 0 || !window.IsSet() || window.Slides() {
		return nil
	}
	return &TopNFilter{
		ranker:  newRanker(over),
		window:  window,
		indexes: map[string]int{},
	}
}

// Filter removes outranked rows from in.Rows. No row of the batch may be late.
func (f *TopNFilter) Filter(in *operator.Events) {
	kept := in.Rows[:0]
	for _, index := range in.Rows {
		row := reorder.Row{
			Time:     in.Times[index],
			Position: in.Positions[index],
			Columns:  in.Values,
			Index:    int(index),
		}
		if p := f.partitionOf(row, in.Keys.EncodedKey(row.Index)); p != nil {
			p.rows.add(row)
			if !f.rankNewest(p) {
				continue
			}
		}
		kept = append(kept, index)
	}
	in.Rows = kept

	for i := range len(f.indexes) {
		p := &f.partitions[i]
		p.rows.clear()
		p.top = candidates{}
	}
	clear(f.indexes)
}

// partitionOf returns a row's partition, or nil if the batch has too many partitions.
func (f *TopNFilter) partitionOf(row reorder.Row, encodedKey string) *partition {
	span := f.window.First(row.Time, row.Columns, row.Index)
	f.keyBuffer = append(span.AppendPrefix(f.keyBuffer[:0]), encodedKey...)
	if index, found := f.indexes[string(f.keyBuffer)]; found {
		return &f.partitions[index]
	}

	index := len(f.indexes)
	if index == maxFilteredPartitions {
		return nil
	}
	f.indexes[string(f.keyBuffer)] = index
	if index == len(f.partitions) {
		f.partitions = append(f.partitions, partition{rows: rowLog{width: firstValueCell + len(row.Columns)}})
	}
	return &f.partitions[index]
}
