package windowfn

import (
	"cmp"

	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/sql/aggregate"
)

// histogram returns the result of histogram, which is valid until the function's next result.
func (c *collector) histogram(f *function, rows *sortedRows) value.Marked {
	f.accumulators.Clear(resultSlot)
	for _, id := range c.valueIDs {
		v := rows.read(c.firstRow(f, id), f.Args[0])
		f.accumulators.AddCounted(resultSlot, v, f.distinct.values.At(id).count)
	}
	return f.accumulators.Result(resultSlot)
}

// mode returns the result of mode, which is at the top of the heap.
func (c *collector) mode(f *function, rows *sortedRows) value.Marked {
	if len(c.valueIDs) == 0 {
		return value.Marked{}
	}
	return value.Marked{Value: rows.read(c.firstRow(f, c.valueIDs[0]), f.Args[0])}
}

// rerank makes the valueIDs of a mode a heap again, after a change at one index. Other functions need no heap.
func (c *collector) rerank(f *function, index int) {
	if f.Name != aggregate.Mode || index >= len(c.valueIDs) {
		return
	}
	for index > 0 && c.beats(f, index, (index-1)/2) {
		c.swap(f, index, (index-1)/2)
		index = (index - 1) / 2
	}

	for child := 2*index + 1; child < len(c.valueIDs); child = 2*index + 1 {
		if child+1 < len(c.valueIDs) && c.beats(f, child+1, child) {
			child++
		}
		if !c.beats(f, child, index) {
			return
		}
		c.swap(f, index, child)
		index = child
	}
}

// beats reports whether the value at one index of valueIDs is a better mode than the value at another.
func (c *collector) beats(f *function, i, j int) bool {
	a := f.distinct.values.At(c.valueIDs[i])
	b := f.distinct.values.At(c.valueIDs[j])
	if a.count != b.count {
		return a.count > b.count
	}
	byValue := aggregate.CompareTiedValues(f.OrderBy, f.distinct.keyOf(a), f.distinct.keyOf(b))
	return cmp.Or(byValue, cmp.Compare(a.first, b.first)) < 0
}

func (d *distinctValues) keyOf(v *distinctValue) aggregate.TaggedKey {
	return aggregate.TaggedKey{Text: d.encodings.Get(v.encoding), Tag: v.tag}
}

func (c *collector) swap(f *function, i, j int) {
	c.valueIDs[i], c.valueIDs[j] = c.valueIDs[j], c.valueIDs[i]
	f.distinct.values.At(c.valueIDs[i]).listIndex = uint32(i)
	f.distinct.values.At(c.valueIDs[j]).listIndex = uint32(j)
}
