package windowfn

import (
	"slices"

	"github.com/sessionizer/sessionizer/internal/data/slab"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/sql/aggregate"
)

// collector is the slider for array_agg, and for counting distinct values, which it does exactly.
type collector struct {
	queue      []element // the frame's rows that are not NULL
	dropped    int       // counts the elements that have left the front of the queue
	scannedEnd int       // the rows before this number have been looked at

	// These are used only if the function tracks distinct values:
	index    slab.Index // from a value's encoding to its id
	valueIDs []uint32   // of the frame's distinct values, in no order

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
	first, last int      // the indexes of those elements in the queue, plus the collector's dropped
	encoding    slab.Ref // as aggregate.AppendDistinctKey writes it
	listIndex   uint32   // of its id in the collector's valueIDs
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
func (f *function) tracksDistinct() bool { return f.Distinct || f.Name != "array_agg" }

func newCollector(f *function) *collector {
	if f.tracksDistinct() {
		return &collector{index: slab.NewIndex(f.distinct.encoding)}
	}
	return &collector{}
}

func (c *collector) slide(f *function, rows *sortedRows, frame *frameState) value.Marked {
	for len(c.queue) > 0 && c.queue[0].row < frame.from {
		if f.tracksDistinct() {
			c.untrackOldest(&f.distinct)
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
			c.trackNewest(&f.distinct, value.Borrow(f.buffer))
		}
	}

	switch {
	case f.Name == "array_agg":
		return c.array(f, rows)
	case f.Distinct && len(c.valueIDs) > f.Cap.Values:
		return value.Marked{Value: value.Int(int64(f.Cap.Values)), Marks: value.Capped}
	default:
		return value.Marked{Value: value.Int(int64(len(c.valueIDs)))}
	}
}

// trackNewest links the newest element to the other elements that have its value.
func (c *collector) trackNewest(distinct *distinctValues, encoding string) {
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

	distinct.values.At(id).last = newest
	c.queue[len(c.queue)-1].valueID = id
}

// untrackOldest unlinks the oldest element, and forgets its value if no other element has that value.
func (c *collector) untrackOldest(distinct *distinctValues) {
	oldest := c.queue[0]
	v := distinct.values.At(oldest.valueID)
	if oldest.nextSame > 0 {
		v.first += int(oldest.nextSame)
		return
	}

	// The last id of the list fills the hole.
	last := len(c.valueIDs) - 1
	moved := c.valueIDs[last]
	c.valueIDs[v.listIndex] = moved
	distinct.values.At(moved).listIndex = v.listIndex
	c.valueIDs = c.valueIDs[:last]

	c.index.Remove(oldest.valueID)
	distinct.free(oldest.valueID)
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

// chooseArrayRows fills arrayRows with the rows of the array's elements, in order.
// They go past the cap if the frame does, so that the array is marked.
func (c *collector) chooseArrayRows(f *function) {
	c.arrayRows = c.arrayRows[:0]
	if !f.Distinct {
		for _, each := range c.queue[:min(len(c.queue), f.Cap.Values+1)] {
			c.arrayRows = append(c.arrayRows, each.row)
		}
		return
	}

	for _, id := range c.valueIDs {
		first := f.distinct.values.At(id).first
		c.arrayRows = append(c.arrayRows, c.queue[first-c.dropped].row)
	}
	slices.Sort(c.arrayRows)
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
