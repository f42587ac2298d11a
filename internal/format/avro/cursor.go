package avro

import (
	"encoding/binary"
	"fmt"
	"math"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
)

// cursor steps through one datum. After a fault it is at the data's end, and reads zeros.
type cursor struct {
	data  []byte
	at    int
	items int // how many more items and hollow fields there may be, since these need take no bytes
	fault *record.Rejection
	// repaired means that a string so far was not UTF-8.
	repaired bool
}

func (c *cursor) reset(data []byte) {
	const itemsForFree, itemsPerByte = 1 << 16, 16
	*c = cursor{data: data, items: itemsForFree + itemsPerByte*len(data)}
}

func (c *cursor) fail(what string) {
	if c.fault != nil {
		return
	}
	c.reject(&record.Rejection{Reason: record.InvalidAvro, Detail: fmt.Sprintf("%s, at byte %d of the Avro", what, min(c.at+1, len(c.data)))})
}

func (c *cursor) reject(why *record.Rejection) {
	c.at = len(c.data)
	if c.fault == nil {
		c.fault = why
	}
}

const (
	endsEarly = "the data ends before the schema does"
	tooMany   = "there are far more values than bytes"
)

func (c *cursor) long() int64 {
	if c.at < len(c.data) && c.data[c.at] < 0x80 {
		b := int64(c.data[c.at])
		c.at++
		return b>>1 ^ -(b & 1)
	}
	n, size := binary.Varint(c.data[c.at:])
	switch {
	case size == 0:
		c.fail(endsEarly)
	case size < 0:
		c.fail("a number is too long")
	default:
		c.at += size
	}
	return n
}

func (c *cursor) take(size int64) []byte {
	if uint64(size) > uint64(len(c.data)-c.at) {
		c.overrun(size)
		return nil
	}
	c.at += int(size)
	return c.data[c.at-int(size) : c.at]
}

func (c *cursor) overrun(size int64) {
	if size < 0 {
		c.fail("a length is negative")
	} else {
		c.fail(endsEarly)
	}
}

func (c *cursor) text() value.Value {
	text := value.FromUTF8(value.Borrow(c.take(c.long())))
	c.repaired = c.repaired || text.IsRepaired()
	return text
}

// choice reads which of so many things comes, or gives -1.
func (c *cursor) choice(of int, what string) int {
	i := c.long()
	if c.fault != nil {
		return -1
	}
	if uint64(i) >= uint64(of) {
		c.fail(fmt.Sprintf("%s is number %d of %d", what, i+1, of))
		return -1
	}
	return int(i)
}

var nullNode = &node{}

// branch returns the type that a value has, if it is of a union.
func (c *cursor) branch(n *node) *node {
	if n.kind != unionKind {
		return n
	}
	if i := c.choice(len(n.parts), "a union's branch"); i >= 0 {
		return n.parts[i]
	}
	return nullNode
}

// eachItem yields the index of each item of an array or a map, which the caller must then pass.
func (c *cursor) eachItem(yield func(index int) bool) {
	for index := 0; ; {
		count := c.long()
		if count < 0 {
			count = -count
			c.long() // the block's size
		}
		if uint64(count) > uint64(c.items) {
			c.fail(tooMany)
		}
		if count == 0 || c.fault != nil {
			return
		}
		c.items -= int(count)
		for ; count > 0 && c.fault == nil; count, index = count-1, index+1 {
			if !yield(index) {
				return
			}
		}
	}
}

// enter reports whether an object or an array may stand inside so many others.
func (c *cursor) enter(n *node, depth int) bool {
	c.items -= n.hollow
	if depth >= record.MaxDepth {
		c.reject(&record.Overnested)
	} else if c.items < 0 {
		c.fail(tooMany)
	}
	return c.fault == nil
}

// skip passes a value that stands inside so many objects and arrays.
func (c *cursor) skip(n *node, depth int) {
	n = c.branch(n)
	switch n.kind {
	case nullKind:
	case stringKind, bytesKind:
		c.take(c.long())
	case longKind:
		c.long()
	case recordKind:
		if c.enter(n, depth) {
			for i := range n.fields {
				c.skip(n.fields[i].node, depth+1)
			}
		}
	case arrayKind, mapKind:
		if c.enter(n, depth) {
			c.skipItems(n, depth)
		}
	case unsizedKind:
		c.at = len(c.data)
	case fixedKind:
		c.take(int64(n.size))
	case floatKind:
		c.take(4)
	default:
		c.scalar(n, nil)
	}
}

func (c *cursor) skipItems(n *node, depth int) {
	for range c.eachItem {
		if n.kind == mapKind {
			c.take(c.long())
		}
		c.skip(n.parts[0], depth+1)
	}
}

// scalar reads a value that is no union, object or array. Only bytes and logical types need the row.
func (c *cursor) scalar(n *node, row *format.Row) value.Value {
	switch n.kind {
	case stringKind:
		return c.text()
	case longKind:
		if n.logical != plain {
			return n.logical.ofLong(c.long(), row)
		}
		return value.Int(c.long())
	case booleanKind:
		if b := c.take(1); len(b) > 0 && b[0] <= 1 {
			return value.Bool(b[0] == 1)
		}
		c.fail("a boolean is neither 0 nor 1")
	case doubleKind:
		if b := c.take(8); len(b) > 0 {
			return value.Float(math.Float64frombits(binary.LittleEndian.Uint64(b)))
		}
	case floatKind:
		if b := c.take(4); len(b) > 0 {
			return format.Float32(math.Float32frombits(binary.LittleEndian.Uint32(b)))
		}
	case enumKind:
		if i := c.choice(len(n.symbols), "an enum's symbol"); i >= 0 {
			return value.String(n.symbols[i])
		}
	case unsizedKind:
		return row.Binary(c.take(int64(len(c.data))))
	case bytesKind, fixedKind:
		size := int64(n.size)
		if n.kind == bytesKind {
			size = c.long()
		}
		if data := c.take(size); c.fault == nil {
			v, ok := n.ofBytes(data, row)
			if !ok {
				c.fail("a decimal is malformed, or has thousands of digits")
			}
			return v
		}
	}
	return value.Null
}
