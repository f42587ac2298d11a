package parquet

import (
	"time"

	"github.com/sessionizer/sessionizer/internal/base/timetext"
	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
)

// This file moves many rows of a leaf at once. The leaf must be in no list or map, so that each entry is a row.

// available returns how many of the next rows, from 1 to most, are loaded and have about maxBytes of text at most.
func (c *cursor) available(most, maxBytes int) (rows int, err error) {
	if _, err := c.definition(); err != nil {
		return 0, err
	}
	rows = min(most, c.entries-c.nextEntry)
	values := min(rows, c.loadedValues-c.nextValue)
	if fitting := c.values.countWithin(c.nextValue, values, maxBytes); fitting < values {
		return max(1, fitting), nil
	}
	return rows, nil
}

// takeRows consumes rows that are available, and appends their values to a column.
func (c *cursor) takeRows(to *column.Column, rows int, scratch *format.Row) {
	levels := c.definitions[c.nextEntry : c.nextEntry+rows]
	c.nextEntry += rows
	if c.loadedValues == c.entries && c.values.appendRun(to, c.nextValue, rows) {
		c.nextValue += rows
		return
	}

	for _, level := range levels {
		if level != c.defined {
			to.Append(value.Null)
			continue
		}
		scratch.Text = scratch.Text[:0]
		to.Append(c.values.at(c.nextValue, scratch))
		c.nextValue++
	}
}

// runAppender appends the values that a converter would give one by one. If some value needs more care, it appends
// nothing and reports false.
type runAppender[T any] func(to *column.Column, stored []T) bool

func appendIntegers[T int32 | int64](to *column.Column, stored []T) bool {
	bits := to.Extend(value.KindInt, len(stored))
	for i, n := range stored {
		bits[i] = int64(n)
	}
	return true
}

// instantAppender returns the runAppender of times that count ticks from the epoch.
func instantAppender[T int32 | int64](tick time.Duration) runAppender[T] {
	return func(to *column.Column, stored []T) bool {
		first := to.Len()
		bits := to.Extend(value.KindTime, len(stored))
		for i, n := range stored {
			bits[i] = int64(n)
			if tick != time.Microsecond {
				bits[i] = timetext.Micros(int64(n), tick)
			}
			if !timetext.InRange(bits[i]) {
				to.Truncate(first)
				return false
			}
		}
		return true
	}
}

func appendStrings[T ~[]byte](to *column.Column, stored []T) bool {
	first := to.Len()
	size := 0
	for _, data := range stored {
		size += len(data)
	}

	room := to.ExtendTexts(value.KindString, len(stored), size)
	end := int(room.Offsets[0])
	for i, data := range stored {
		end += copy(room.Text[end:], data)
		room.Offsets[i+1] = int32(end)
	}
	if to.IsUTF8(first) {
		return true
	}
	to.Truncate(first)
	return false
}

// countBytesWithin returns how many of the first values have maxBytes at most.
func countBytesWithin[T ~[]byte](stored []T, maxBytes int) int {
	for i, data := range stored {
		maxBytes -= len(data)
		if maxBytes < 0 {
			return i
		}
	}
	return len(stored)
}
