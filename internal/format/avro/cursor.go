package avro

import (
	"encoding/binary"
	"fmt"
	"math"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
)

// cursor moves through one datum. After a fault it is at the end of the data, and reads zeros.
type cursor struct {
	data []byte
	at   int // the index of the next byte to read
	// budget is how many more items and empty fields the datum may have. These need take no bytes, so the datum's
	// length alone would not bound the work.
	budget int
	fault  *record.Rejection // the first fault, or nil
	// repaired means that a string so far was not UTF-8.
	repaired bool
}

const (
	baseBudget    = 1 << 16
	budgetPerByte = 16
)

// The faults that several places report.
const (
	endsEarly     = "the data ends before the schema does"
	tooManyValues = "there are far more values than bytes"
)

func (c *cursor) reset(data []byte) {
	*c = cursor{data: data, budget: baseBudget + budgetPerByte*len(data)}
}

// fail rejects the datum as invalid at the current byte.
func (c *cursor) fail(what string) {
	if c.fault != nil {
		return
	}
	c.reject(&record.Rejection{
		Reason: record.InvalidAvro,
		Detail: fmt.Sprintf("%s, at byte %d of the Avro", what, min(c.at+1, len(c.data))),
	})
}

func (c *cursor) reject(rejection *record.Rejection) {
	c.at = len(c.data)
	if c.fault == nil {
		c.fault = rejection
	}
}

func (c *cursor) long() int64 {
	if c.at < len(c.data) && c.data[c.at] < 0x80 {
		zigzag := int64(c.data[c.at])
		c.at++
		return zigzag>>1 ^ -(zigzag & 1)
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

// take returns the next size bytes, or nil after failing.
func (c *cursor) take(size int64) []byte {
	if uint64(size) > uint64(len(c.data)-c.at) {
		c.failLength(size)
		return nil
	}
	c.at += int(size)
	return c.data[c.at-int(size) : c.at]
}

func (c *cursor) failLength(size int64) {
	if size < 0 {
		c.fail("a length is negative")
	} else {
		c.fail(endsEarly)
	}
}

func (c *cursor) text() value.Value {
	text := value.FromUTF8(value.Borrow(c.take(c.long())))
	if text.IsRepaired() {
		c.repaired = true
	}
	return text
}

// index reads an index below count, or returns -1 after a fault. what names the indexed thing in a message.
func (c *cursor) index(count int, what string) int {
	i := c.long()
	if c.fault != nil {
		return -1
	}
	if uint64(i) >= uint64(count) {
		c.fail(fmt.Sprintf("%s is number %d of %d", what, i+1, count))
		return -1
	}
	return int(i)
}

var nullNode = &node{kind: nullKind}

// branch reads which branch of a union the next value has. It returns any other type as it is.
func (c *cursor) branch(n *node) *node {
	if n.kind != unionKind {
		return n
	}
	if i := c.index(len(n.children), "a union's branch"); i >= 0 {
		return n.children[i]
	}
	return nullNode
}

// items yields the index of each item of an array or a map. The caller must read or skip that item.
func (c *cursor) items(yield func(index int) bool) {
	index := 0
	for {
		count := c.long()
		if count < 0 {
			count = -count
			c.long() // A negative count is followed by the block's size.
		}
		if uint64(count) > uint64(c.budget) {
			c.fail(tooManyValues)
		}
		if count == 0 || c.fault != nil {
			return
		}

		c.budget -= int(count)
		for ; count > 0 && c.fault == nil; count-- {
			if !yield(index) {
				return
			}
			index++
		}
	}
}

// enter charges for a record, an array or a map, and reports whether it is within the limits.
// Here and elsewhere, depth counts the objects and arrays around a value.
func (c *cursor) enter(n *node, depth int) bool {
	c.budget -= n.emptyFields
	if depth >= record.MaxDepth {
		c.reject(&record.Overnested)
	} else if c.budget < 0 {
		c.fail(tooManyValues)
	}
	return c.fault == nil
}

// skip validates a value and moves past it.
func (c *cursor) skip(n *node, depth int) {
	n = c.branch(n)
	switch n.kind {
	case nullKind: // It has no bytes.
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
	for range c.items {
		if n.kind == mapKind {
			c.take(c.long())
		}
		c.skip(n.children[0], depth+1)
	}
}

// scalar reads a value that is not a union or a composite. Only bytes and logical types need the row.
func (c *cursor) scalar(n *node, row *format.Row) value.Value {
	switch n.kind {
	case stringKind:
		return c.text()
	case longKind:
		if n.logical != noLogicalType {
			return n.logical.fromLong(c.long(), row)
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
		if i := c.index(len(n.symbols), "an enum's symbol"); i >= 0 {
			return value.String(n.symbols[i])
		}
	case unsizedKind:
		return row.Binary(c.take(int64(len(c.data))))
	case bytesKind:
		return c.bytes(n, c.long(), row)
	case fixedKind:
		return c.bytes(n, int64(n.size), row)
	}
	return value.Null
}

// bytes reads the content of bytes or of a fixed.
func (c *cursor) bytes(n *node, size int64, row *format.Row) value.Value {
	data := c.take(size)
	if c.fault != nil {
		return value.Null
	}
	v, ok := n.fromBytes(data, row)
	if !ok {
		c.fail("a decimal is malformed, or has thousands of digits")
	}
	return v
}
