package windowfn

import (
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
	"github.com/sessionizer/sessionizer/internal/sql/windowspec"
)

// TopNFilter finds, ahead of a Top-N, the rows that cannot be among its top, because earlier rows of their own batch
// outrank them. It remembers nothing from one batch to the next, and of a row only its sort keys.
type TopNFilter struct {
	ranker                      // of rows that have one value for each sort key
	keys   []windowspec.SortKey // as they read the rows of the Top-N's stage
	window windowspec.Grid

	partitions []partition
	indexes    map[string]int // of the partitions in use, by window prefix and encoded key
	keyBuffer  []byte

	// Most rows are in the partition of the row before, which these describe.
	recent     *partition // or nil
	recentSpan windowspec.Span
}

// maxFilteredPartitions bounds the work. With more partitions in one batch, each has few rows to lose.
const maxFilteredPartitions = 256

// NewTopNFilter returns nil unless the functions are a Top-N in which each row has one
// window, and that window follows from the row alone.
func NewTopNFilter(over *windowspec.Over, window windowspec.Fixed) *TopNFilter {
	if over.Top.Limit == 0 || !window.IsSet() || window.Slides() {
		return nil
	}

	keys := over.Orders[0].Keys
	order := &windowspec.Order{}
	for i, key := range keys {
		key.Value = expr.Input(i, "")
		order.Keys = append(order.Keys, key)
	}
	ofSortKeys := &windowspec.Over{Orders: []*windowspec.Order{order}, TiesByTime: over.TiesByTime, Top: over.Top}
	return &TopNFilter{
		ranker:  newRanker(ofSortKeys),
		keys:    keys,
		window:  windowspec.NewGrid(window),
		indexes: map[string]int{},
	}
}

// Filter removes outranked rows from in.Rows, which are a whole batch. No row of the batch may be late.
func (f *TopNFilter) Filter(in *operator.Events) {
	kept := in.Rows[:0]
	for _, index := range in.Rows {
		row := int(index)
		f.contender.load(f.keys, in.Values, row)
		f.contender.Time = in.Times[row]
		f.contender.Position = in.Positions[row]
		if f.Admits(f.window.First(in.Times[row], in.Values, row), in.Keys.EncodedKey(row), &f.contender) {
			kept = append(kept, index)
		}
	}
	in.Rows = kept
	f.Reset()
}

// IsFarBelow is a quick test that spares most rows a call of Admits. It takes a row's value of the first sort key,
// and the kinds of its values of the later keys. If it reports true, the Top-N has no use for the row.
func (f *TopNFilter) IsFarBelow(
	span windowspec.Span, encodedKey string, first value.Value, laterKinds []value.Kind,
) bool {
	p := f.partitionOf(span, encodedKey)
	return p != nil && f.isFarBelow(p, first, laterKinds)
}

// Admits reports whether the Top-N may need a row of a partition. If so, the caller must give it the row.
func (f *TopNFilter) Admits(span windowspec.Span, encodedKey string, row *Contender) bool {
	p := f.partitionOf(span, encodedKey)
	if p == nil {
		return true
	}
	if f.isOutranked(p, row) {
		return false
	}

	p.rows.push(value.Value{Kind: value.KindTime, Bits: row.Time})
	p.rows.push(value.Int(row.Position))
	for _, v := range row.Values {
		p.rows.push(v)
	}
	p.rows.end++
	f.rankNewest(p)
	return true
}

// Reset ends a batch.
func (f *TopNFilter) Reset() {
	for i := range len(f.indexes) {
		p := &f.partitions[i]
		p.rows.clear()
		p.top = candidates{}
	}
	clear(f.indexes)
	f.recent = nil
}

// partitionOf returns a partition, or nil if the batch has too many partitions.
func (f *TopNFilter) partitionOf(span windowspec.Span, encodedKey string) *partition {
	if f.recent == nil || span != f.recentSpan || encodedKey != string(f.keyBuffer[windowspec.PrefixBytes:]) {
		f.keyBuffer = append(span.AppendPrefix(f.keyBuffer[:0]), encodedKey...)
		f.recentSpan = span
		f.recent = f.findOrAdd(f.keyBuffer)
	}
	return f.recent
}

func (f *TopNFilter) findOrAdd(key []byte) *partition {
	if index, found := f.indexes[string(key)]; found {
		return &f.partitions[index]
	}

	index := len(f.indexes)
	if index == maxFilteredPartitions {
		return nil
	}
	f.indexes[string(key)] = index
	if index == len(f.partitions) {
		f.partitions = append(f.partitions, partition{rows: rowLog{width: firstValueCell + len(f.keys)}})
	}
	return &f.partitions[index]
}
