package parquet

import (
	"errors"

	"github.com/sessionizer/sessionizer/internal/format"
)

// RowFinder reads single rows whole. It decodes only the row groups that hold them, and each of those once.
type RowFinder struct {
	open   func() (*Reader, error)
	reader *Reader // nil before the first row is asked for
	last   []byte  // the row before the reader's next one
	err    error
}

// NewRowFinder returns a RowFinder of the Reader's file, which another goroutine may use. It costs nothing until then.
func (r *Reader) NewRowFinder() *RowFinder {
	return &RowFinder{open: func() (*Reader, error) { return Open(r.source, []format.Path{nil}, r.zone) }}
}

// Find returns the row with a number, from 1, as a JSON object that is valid until the next call. Each number must
// be at least the one before. After an error, every call returns that error.
func (f *RowFinder) Find(number int64) ([]byte, error) {
	if f.reader == nil && f.err == nil {
		f.reader, f.err = f.open()
	}
	if f.err == nil && number != f.reader.rowsRead {
		f.err = f.read(number)
	}
	return f.last, f.err
}

func (f *RowFinder) read(number int64) (err error) {
	defer catchDamage(&err)
	r := f.reader
	if number < r.rowsRead {
		return errors.New("the row has been passed")
	}
	if err := r.skipTo(number); err != nil {
		return err
	}

	r.rowsRead++
	r.remaining--
	f.last, err = r.outputs[0].node.appendJSON(f.last[:0], &r.scratch)
	return err
}

// skipTo makes the row with a number the next one.
func (r *Reader) skipTo(number int64) error {
	for r.rowsRead+r.remaining < number {
		r.rowsRead += r.remaining
		for _, c := range r.cursors {
			c.leaveGroup()
		}
		if err := r.openNextGroup(); err != nil {
			return err
		}
	}

	skipped := number - 1 - r.rowsRead
	for _, c := range r.cursors {
		c.skipRows(skipped)
	}
	r.rowsRead += skipped
	r.remaining -= skipped
	return nil
}

// leaveGroup drops what is left of the row group.
func (c *cursor) leaveGroup() {
	if c.chunk != nil {
		_ = c.chunk.Close() // It only gives buffers back.
	}
	c.chunk = nil
	c.nextEntry = c.entries
}

// skipRows consumes the entries of so many rows. If there are too few, reading the next entry fails.
func (c *cursor) skipRows(rows int64) {
	for c.load() {
		if c.repetitions[c.nextEntry] == 0 {
			if rows == 0 {
				return
			}
			rows--
		}
		if c.definitions[c.nextEntry] == c.defined {
			c.nextValue++
		}
		c.nextEntry++
	}
}
