package recordfile

import (
	"errors"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/format/json"
)

// sampledRows is how many of the first rows give the Names of a RowReader.
const sampledRows = 16

// RowReader is the format.RowReader of a file of JSON objects, or of an Avro container.
type RowReader struct {
	records Reader
	held    []heldRecord // from the last read of the records
	taken   int          // how many of those have been dealt with
	err     error        // what follows them

	selected, whole selector
	sampled         int
	names           map[string]bool
	rows            *format.Rows
}

type heldRecord struct {
	data []byte
	line int64
}

// selector reads some paths from each record.
type selector struct {
	reader   format.Reader
	row      format.Row
	captures []int // for each path
}

func newSelector(in format.Input, paths []format.Path) selector {
	s := selector{row: format.NewRow(len(paths), in.Zone)}
	selection := format.NewSelection()
	selection.Object = true
	for i, path := range paths {
		s.captures = append(s.captures, selection.Add(path, i))
	}

	if in.Value.Schema != nil {
		s.reader = in.Value.Schema.NewReader(selection)
	} else {
		s.reader = json.NewReader(selection)
	}
	return s
}

func (s *selector) read(data []byte) *record.Rejection {
	s.row.Reset()
	return s.reader.Read(data, &s.row)
}

// OpenRows returns a reader of some paths. Avro's times that state no zone are read in zone, where nil means UTC.
func OpenRows(file io.Reader, paths []format.Path, zone *time.Location) (*RowReader, error) {
	records, in, err := Open(file, format.Input{Zone: zone})
	if err != nil {
		return nil, err
	}
	return &RowReader{
		records:  records,
		selected: newSelector(in, paths),
		whole:    newSelector(in, []format.Path{nil}),
		names:    map[string]bool{},
		rows:     format.NewRows(len(paths)),
	}, nil
}

// Has implements format.RowReader.
func (r *RowReader) Has(path int) bool { return r.selected.row.Seen[r.selected.captures[path]] }

// HasSeen implements format.RowReader.
func (r *RowReader) HasSeen(path int) bool { return r.Has(path) }

// Names implements format.RowReader.
func (r *RowReader) Names() []string { return slices.Sorted(maps.Keys(r.names)) }

// Read implements format.RowReader.
func (r *RowReader) Read() (*format.Rows, error) {
	r.rows.Reset()
	if r.taken == len(r.held) && r.err == nil {
		r.held = r.held[:0]
		r.taken = 0
		r.err = r.records.Read(func(data []byte, line int64) {
			r.held = append(r.held, heldRecord{data: data, line: line})
		})
	}

	for r.taken < len(r.held) {
		if r.rows.IsFull() {
			return r.rows, nil
		}
		r.taken++
		if err := r.addRow(r.held[r.taken-1]); err != nil {
			return r.rows, err
		}
	}

	rejected, isRejected := errors.AsType[*RejectedRecord](r.err)
	if !isRejected {
		return r.rows, r.err
	}
	r.err = nil
	if rejected.CopyTo != nil {
		r.err = rejected.CopyTo(io.Discard)
	}
	return r.rows, &format.BadRow{Line: rejected.Line, Detail: rejected.Why.Detail}
}

func (r *RowReader) addRow(rec heldRecord) error {
	rejection := r.selected.read(rec.data)
	if rejection == &format.Blank {
		return nil
	}
	if rejection != nil {
		return &format.BadRow{Line: rec.line, Detail: rejection.Detail, Text: string(rec.data)}
	}

	r.rows.Places = append(r.rows.Places, rec.line)
	for i, capture := range r.selected.captures {
		r.rows.Columns[i].Append(r.selected.row.Values[capture])
	}
	if r.sampled < sampledRows && r.whole.read(rec.data) == nil {
		r.sampled++
		r.addNames(nil, r.whole.row.Values[0])
	}
	return nil
}

// addNames notes the members of an object that is at a path, and their own members.
func (r *RowReader) addNames(parent format.Path, object value.Value) {
	const maxDepth = 4
	if len(parent) == maxDepth || !format.IsObject(object) {
		return
	}
	for name, text := range format.Parts(object.Text) {
		path := append(slices.Clip(parent), format.Step{Name: format.Unquote(name)})
		r.names[path.String()] = true
		r.addNames(path, format.ValueOf(text))
	}
}
