// Package parquet reads the rows of a Parquet file, through arrow-go's readers of columns.
//
// It decodes only the columns that its paths lead to, one page of each at a time. Types become values as Avro's do
// (types.go). A leaf that is in no list goes into its column many rows at a time (flat.go). Structs, maps and lists
// become JSON, row by row (node.go).
//
// The package does without arrow-go's pqarrow, which would link gRPC into every command.
package parquet

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"

	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
)

// Magic starts and ends a Parquet file.
const Magic = "PAR1"

// Reader is the format.RowReader of a Parquet file.
type Reader struct {
	source  io.Reader
	zone    *time.Location
	file    *file.Reader
	root    *node
	outputs []output // one for each path
	cursors []*cursor

	nextGroup int
	remaining int64 // the rows of the current row group that are yet to be read
	rowsRead  int64

	rows    *format.Rows
	scratch format.Row // holds the text of the last value
	object  []byte     // holds the JSON of the last value that has parts
}

// output reads one path.
type output struct {
	node *node       // as far as the path leads through structs, or nil if the file lacks the path
	rest format.Path // what is left of the path
	// hasValue means that the rest has led to a value in some row.
	hasValue bool
}

// isFlat reports whether the output has one entry of one leaf for each row, or has no node at all.
func (o *output) isFlat() bool { return o.node == nil || o.node.kind == leafKind && len(o.rest) == 0 }

// Open reads a file's footer. Times that state no zone are read in zone, where nil means UTC.
func Open(stream io.Reader, paths []format.Path, zone *time.Location) (_ *Reader, err error) {
	defer catchDamage(&err)

	source, canSeek := stream.(parquet.ReaderAtSeeker)
	if canSeek {
		_, err = source.Seek(0, io.SeekEnd)
	}
	if !canSeek || err != nil {
		return nil, errors.New("it is Parquet, which is read from its end and cannot come through a pipe; name the file")
	}
	if err := checkFooter(source); err != nil {
		return nil, damaged(err)
	}

	properties := parquet.NewReaderProperties(nil)
	properties.BufferedStreamEnabled = true // or else a column of a whole row group is read at once
	properties.PageStreamingEnabled = true
	opened, err := file.NewParquetReader(source, file.WithReadProps(properties))
	if err != nil {
		return nil, damaged(err)
	}

	r := &Reader{
		source:  stream,
		zone:    zone,
		file:    opened,
		rows:    format.NewRows(len(paths)),
		scratch: format.NewRow(0, zone),
	}
	r.root, err = newTree(opened.MetaData().Schema)
	if err != nil {
		return nil, err
	}
	for _, path := range paths {
		if err := r.addOutput(path); err != nil {
			return nil, err
		}
	}
	return r, nil
}

func (r *Reader) addOutput(path format.Path) error {
	found, rest, err := r.root.follow(path)
	if err != nil {
		return err
	}
	if found != nil && len(rest) > 0 && !found.hasParts(r.file.MetaData().Schema) {
		found = nil
	}
	if found != nil {
		found, err = found.withCursors(r.file.MetaData().Schema)
		if err != nil {
			return err
		}
		r.cursors = append(r.cursors, found.cursors...)
	}
	r.outputs = append(r.outputs, output{node: found, rest: rest})
	return nil
}

// Len returns how many rows the file says that it has.
func (r *Reader) Len() int64 { return r.file.NumRows() }

// Has implements format.RowReader.
func (r *Reader) Has(path int) bool { return r.outputs[path].node != nil }

// HasSeen implements format.RowReader.
func (r *Reader) HasSeen(path int) bool {
	return r.Has(path) && (len(r.outputs[path].rest) == 0 || r.outputs[path].hasValue)
}

// Names implements format.RowReader.
func (r *Reader) Names() []string { return r.root.appendPaths(nil, nil) }

// Read implements format.RowReader. After an error, the rows are empty.
func (r *Reader) Read() (*format.Rows, error) {
	r.rows.Reset()
	err := r.readRows()
	if err != nil && !errors.Is(err, io.EOF) {
		r.rows.Reset()
		err = fmt.Errorf("row %d: %w", r.rowsRead+1, err)
	}
	return r.rows, err
}

func (r *Reader) readRows() (err error) {
	defer catchDamage(&err)
	for !r.rows.IsFull() {
		for r.remaining <= 0 {
			if err := r.openNextGroup(); err != nil {
				return err
			}
		}

		count, err := r.readStep()
		if err != nil {
			return err
		}
		for range count {
			r.rowsRead++
			r.rows.Places = append(r.rows.Places, r.rowsRead)
		}
		r.remaining -= int64(count)
	}
	return nil
}

// readStep adds at least one row of the current row group to the columns, and returns how many it has added.
func (r *Reader) readStep() (count int, err error) {
	count = int(min(r.remaining, int64(format.MaxRows-r.rows.Len())))
	hasNested := false
	for _, out := range r.outputs {
		if !out.isFlat() {
			hasNested = true
		} else if out.node != nil {
			count, err = out.node.cursors[0].available(count, format.MaxRowsText/len(r.outputs))
		}
		if err != nil {
			return 0, err
		}
	}
	if hasNested {
		count, err = r.readNested(count)
	}
	if err != nil {
		return 0, err
	}

	for i, out := range r.outputs {
		if out.node == nil {
			r.rows.Columns[i].AppendRepeated(value.Null, count)
		} else if out.isFlat() {
			out.node.cursors[0].takeRows(&r.rows.Columns[i], count, &r.scratch)
		}
	}
	return count, nil
}

// readNested adds at most so many rows to the columns that are not flat, and returns how many it has added.
func (r *Reader) readNested(most int) (count int, err error) {
	for textBytes := 0; count < most && textBytes < format.MaxRowsText; count++ {
		for i := range r.outputs {
			out := &r.outputs[i]
			if out.isFlat() {
				continue
			}
			v, err := r.readValue(out)
			if err != nil {
				return 0, err
			}
			r.rows.Columns[i].Append(v)
			textBytes += len(v.Text)
		}
	}
	return count, nil
}

func (r *Reader) openNextGroup() error {
	for _, c := range r.cursors {
		if c.load() || c.err != nil {
			return damaged(cmp.Or(c.err, errors.New("a column has more rows than its row group")))
		}
	}
	if r.nextGroup == r.file.NumRowGroups() {
		if r.rowsRead != r.file.NumRows() {
			return damaged(fmt.Errorf("it says that it has %d rows", r.file.NumRows()))
		}
		return io.EOF
	}

	group := r.file.RowGroup(r.nextGroup)
	r.nextGroup++
	r.remaining = group.NumRows()
	for _, c := range r.cursors {
		if err := c.open(group); err != nil {
			return damaged(err)
		}
	}
	return nil
}

// readValue returns the value of an output that has a node in the next row. It is valid until the next call.
func (r *Reader) readValue(out *output) (v value.Value, err error) {
	if out.node.kind == leafKind {
		v, err = out.node.cursors[0].take(&r.scratch)
	} else {
		r.object, err = out.node.appendJSON(r.object[:0], &r.scratch)
		if err == nil {
			v = format.ValueOf(value.Borrow(r.object))
		}
	}

	v = format.Follow(v, out.rest)
	out.hasValue = out.hasValue || !v.IsNull()
	return v, err
}

// damaged explains an error of arrow-go's. It does not wrap the error, which may be an io.EOF that is not the file's.
func damaged(cause error) error {
	return errors.New("the file is damaged or cut off, or uses a part of Parquet that cannot be read: " + cause.Error())
}

// catchDamage turns a panic into an error, since arrow-go panics at some kinds of damage.
func catchDamage(err *error) {
	if cause := recover(); cause != nil {
		*err = damaged(fmt.Errorf("%v", cause))
	}
}
