package windowfn

import (
	"slices"

	"github.com/sessionizer/sessionizer/internal/data/slab"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/sql/aggregate"
)

// collector is the slider for the aggregates that list their values, and for those that count distinct values or
// the rows of each, which it does exactly.
type collector struct {
	queue      []element // the frame's rows that are not NULL
	dropped    int       // counts the elements that have left the front of the queue
	scannedEnd int       // the rows before this number have been looked at

	// These are used only if the function tracks distinct values:
	index    slab.Index // from a value's encoding to its id
	valueIDs []uint32   // of the frame's distinct values; for mode a heap, and otherwise in no order

	arrayRows []int // scratch space for array
}

// element is one row in a collector's queue.
type element struct {
	row      int
	nextSame uint32 // how far on in the queue the next element with this value is, or 0
	valueID  uint32
}

// distinctValue is the elements of one collector that have one value.
type distinctValue struct {
	first, last int          // the indexes of those elements in the queue, plus the collector's dropped
	count       int          // of those elements
	encoding    slab.Ref     // as aggregate.AppendDistinctKey writes it
	listIndex   uint32       // of its id in the collector's valueIDs
	tag         value.KeyTag // of the newest of those elements
}

// distinctValues holds the distinct values of all a function's collectors.
type distinctValues struct {
	ids       slab.Pool
	values    slab.Array[distinctValue] // by id
	encodings slab.Arena
}

func (d *distinctValues) encoding(id uint32) string { return d.encodings.Get(d.values.At(id).encoding) }

func (d *distinctValues) free(id uint32) {
	d.encodings.Free(d.values.At(id).encoding)
	d.ids.Recycle(id)
}

// tracksDistinct reports whether a function that a collector serves must tell values apart.
func (f *function) tracksDistinct() bool { return f.Distinct || !f.lists }

func newCollector(f *function) *collector {
	if f.tracksDistinct() {
		return &collector{index: slab.NewIndex(f.distinct.encoding)}
	}
	return &collector{}
}

func (c *collector) slide(f *function, rows *sortedRows, frame *frameState) value.Marked {
	for len(c.queue) > 0 && c.queue[0].row < frame.from {
		if f.tracksDistinct() {
			c.rerank(f, c.untrackOldest(&f.distinct))
		}
		c.queue = c.queue[1:]
		c.dropped++
	}

	c.scannedEnd = max(c.scannedEnd, frame.from)
	for ; c.scannedEnd < frame.to; c.scannedEnd++ {
		added := rows.read(c.scannedEnd, f.Args[0])
		if added.IsNull() {
			continue
		}
		c.queue = append(growByDoubling(c.queue, 1), element{row: c.scannedEnd})
		if f.tracksDistinct() {
			f.buffer = aggregate.AppendDistinctKey(f.buffer[:0], added)
			tag := value.KeyTagOf(added.Kind, added.Bits)
			c.rerank(f, c.trackNewest(&f.distinct, value.Borrow(f.buffer), tag))
		}
	}

	switch {
	case f.Name == aggregate.ArrayAgg && len(f.OrderBy) == 0:
		return c.array(f, rows)
	case f.lists:
		return c.list(f, rows)
	case f.Name == aggregate.Histogram:
		return c.histogram(f, rows)
	case f.Name == aggregate.Mode:
		return c.mode(f, rows)
	case f.Distinct && len(c.valueIDs) > f.Cap.Values:
		return value.Marked{Value: value.Int(int64(f.Cap.Values)), Marks: value.Capped}
	default:
		return value.Marked{Value: value.Int(int64(len(c.valueIDs)))}
	}
}

// trackNewest links the newest element to the other elements that have its value. It returns the index of that value
// in valueIDs.
func (c *collector) trackNewest(distinct *distinctValues, encoding string, tag value.KeyTag) int {
	newest := c.dropped + len(c.queue) - 1
	hash := slab.Hash(encoding)
	entry := c.index.Find(hash, encoding)
	id := entry.Slot
	if id == 0 {
		id = distinct.ids.Take()
		distinct.values.Grow(id + 1)
		*distinct.values.At(id) = distinctValue{
			first:     newest,
			encoding:  distinct.encodings.Put(encoding),
			listIndex: uint32(len(c.valueIDs)),
		}
		c.valueIDs = append(growByDoubling(c.valueIDs, 1), id)
		c.index.Add(entry, slab.Entry{Hash: hash, Slot: id})
	} else {
		previous := distinct.values.At(id).last
		c.queue[previous-c.dropped].nextSame = uint32(newest - previous)
	}

	v := distinct.values.At(id)
	v.last = newest
	v.tag = tag
	v.count++
	c.queue[len(c.queue)-1].valueID = id
	return int(v.listIndex)
}

// untrackOldest unlinks the oldest element, and forgets its value if no other element has that value. It returns
// the index in valueIDs that has changed, which may now be past the end.
func (c *collector) untrackOldest(distinct *distinctValues) int {
	oldest := c.queue[0]
	v := distinct.values.At(oldest.valueID)
	changed := int(v.listIndex)
	if oldest.nextSame > 0 {
		v.first += int(oldest.nextSame)
		v.count--
		return changed
	}

	// The last id of the list fills the hole.
	last := len(c.valueIDs) - 1
	moved := c.valueIDs[last]
	c.valueIDs[v.listIndex] = moved
	distinct.values.At(moved).listIndex = v.listIndex
	c.valueIDs = c.valueIDs[:last]

	c.index.Remove(oldest.valueID)
	distinct.free(oldest.valueID)
	return changed
}

func (c *collector) release(f *function) {
	for _, id := range c.valueIDs {
		f.distinct.free(id)
	}
}

func (c *collector) heapBytes() int {
	lists := slab.SliceBytes(c.queue) + slab.SliceBytes(c.valueIDs) + slab.SliceBytes(c.arrayRows)
	return slab.SizeOf[collector]() + c.index.Bytes() + lists
}

// array returns the result of array_agg, which is valid until the function's next result.
func (c *collector) array(f *function, rows *sortedRows) (array value.Marked) {
	if len(c.queue) == 0 {
		return array
	}
	c.chooseArrayRows(f)

	f.buffer = append(f.buffer[:0], '[')
	bytes := 0
	for i, row := range c.arrayRows {
		v := rows.read(row, f.Args[0])
		bytes += f.bytesTowardCap(v)
		if !f.Cap.Allows(i+1, bytes) {
			array.Marks = value.Capped
			break
		}
		if i > 0 {
			f.buffer = append(f.buffer, ',')
		}
		f.buffer = v.AppendJSON(f.buffer)
	}
	f.buffer = append(f.buffer, ']')

	array.Value = value.JSON(value.Borrow(f.buffer))
	return array
}

// list returns the result of any other aggregate that lists its values. It has the accumulator take the rows afresh.
func (c *collector) list(f *function, rows *sortedRows) value.Marked {
	c.chooseArrayRows(f)
	f.accumulators.Clear(resultSlot)
	for _, row := range c.arrayRows {
		f.accumulate(resultSlot, rows, row, row+1)
	}
	return f.accumulators.Result(resultSlot)
}

// chooseArrayRows fills arrayRows with the rows that a list can have, in the frame's order.
// They go past the cap if the frame does, so that the list is marked.
func (c *collector) chooseArrayRows(f *function) {
	c.arrayRows = c.arrayRows[:0]
	if !f.Distinct {
		candidates := c.queue
		if len(f.OrderBy) == 0 {
			candidates = c.queue[:min(len(c.queue), f.Cap.Values+1)]
		}
		for _, each := range candidates {
			c.arrayRows = append(c.arrayRows, each.row)
		}
		return
	}

	for _, id := range c.valueIDs {
		c.arrayRows = append(c.arrayRows, c.firstRow(f, id))
	}
	slices.Sort(c.arrayRows)
}

// firstRow returns the first row of the frame that has a distinct value.
func (c *collector) firstRow(f *function, id uint32) int {
	return c.queue[f.distinct.values.At(id).first-c.dropped].row
}

// bytesTowardCap measures an element as the aggregate of the same name does. It leaves the buffer's content alone.
func (f *function) bytesTowardCap(v value.Value) int {
	if !f.Distinct {
		return len(v.Text)
	}
	end := len(f.buffer)
	f.buffer = aggregate.AppendDistinctKey(f.buffer, v)
	bytes := len(f.buffer) - end
	f.buffer = f.buffer[:end]
	return bytes
}
