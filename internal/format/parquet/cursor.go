package parquet

import (
	"cmp"
	"errors"

	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
)

// entriesPerLoad is how many entries a cursor decodes at once.
const entriesPerLoad = 512

// cursor walks through the entries of one leaf column. An entry has two levels, and has a value if it is fully defined.
// Its definition level counts the optional or repeated nodes above it that are there. Its repetition level says in
// which of the lists above it the entry starts a new element, and is 0 at the start of a row.
type cursor struct {
	index   int   // of the column in the file
	defined int16 // the definition level of an entry that has a value
	values  valueBuffer

	chunk        file.ColumnChunkReader // nil between row groups
	definitions  [entriesPerLoad]int16
	repetitions  [entriesPerLoad]int16
	entries      int // that are loaded
	loadedValues int
	nextEntry    int
	nextValue    int
	err          error // why no more entries can be loaded
}

func newCursor(columns *schema.Schema, index int) *cursor {
	column := columns.Column(index)
	return &cursor{index: index, defined: column.MaxDefinitionLevel(), values: newValueBuffer(column)}
}

// open moves the cursor to the start of a row group.
func (c *cursor) open(group *file.RowGroupReader) (err error) {
	c.chunk = nil
	if group.NumRows() > 0 {
		c.chunk, err = group.Column(c.index)
	}
	return err
}

// load makes sure that the next entry is loaded, and reports false if there is none. It may overwrite the text of
// earlier values.
func (c *cursor) load() bool {
	if c.nextEntry < c.entries {
		return true
	}
	if c.chunk == nil {
		return false
	}

	entries, values, err := c.values.load(c.chunk, c.definitions[:], c.repetitions[:])
	c.entries = int(entries)
	c.loadedValues = values
	c.nextEntry = 0
	c.nextValue = 0
	c.err = cmp.Or(err, c.chunk.Err())
	if c.err == nil && values != c.countValues() {
		c.err = errors.New("a page lacks values")
	}
	if c.err != nil || entries == 0 {
		c.err = cmp.Or(c.err, c.chunk.Close())
		c.chunk = nil
		c.entries = 0
	}
	return c.entries > 0
}

func (c *cursor) countValues() (values int) {
	for _, level := range c.definitions[:c.entries] {
		if level == c.defined {
			values++
		}
	}
	return values
}

// definition returns the definition level of the next entry, which there must be.
func (c *cursor) definition() (int16, error) {
	if !c.load() {
		return 0, damaged(cmp.Or(c.err, errors.New("a column has fewer rows than its row group")))
	}
	return c.definitions[c.nextEntry], nil
}

// repeats reports whether the next entry goes on with the list that has a repetition level.
func (c *cursor) repeats(level int16) bool { return c.load() && c.repetitions[c.nextEntry] == level }

// take consumes the next entry, and returns its value, which is valid until the cursor or the scratch is next used.
func (c *cursor) take(scratch *format.Row) (value.Value, error) {
	level, err := c.definition()
	if err != nil {
		return value.Null, err
	}
	c.nextEntry++
	if level != c.defined {
		return value.Null, nil
	}

	c.nextValue++
	scratch.Reset()
	return c.values.at(c.nextValue-1, scratch), nil
}
