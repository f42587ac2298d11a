package format

import (
	"iter"
	"slices"

	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/value"
)

// Results is a batch of results: the columns of SELECT, and what the engine adds to each result.
type Results struct {
	// Columns is an Arrow record batch with a column for each name. A column with no name holds a whole record, whose
	// members stand in the column's place.
	Columns column.Batch
	// Rows has each result's row in the Columns, in ascending order. The other rows are not results.
	Rows []uint32

	// Each of these has an element for each result, or is empty if the results lack that part.
	Starts, Ends []int64 // of the window
	IDs          []ID
	Times        []int64 // the _timestamp
	Panes        []Pane
	Keys         column.Column // the bytes of the Kafka key as a string, or NULL for no key

	names    []string
	labels   []string
	replaced []ID // holds the Replaces of the Panes
	object   objectBuffers
}

// NewResults returns an empty batch whose columns have the given names.
func NewResults(names []string) *Results {
	r := &Results{Columns: column.New(len(names)), names: names, labels: make([]string, len(names))}
	for i, name := range names {
		if name != "" {
			r.labels[i] = string(value.AppendQuoted(nil, name))
		}
	}
	r.Reset()
	return r
}

// View makes the Columns read-only views of others, which must not change while the batch is in use.
func (r *Results) View(columns []*column.Column) {
	for i, c := range columns {
		r.Columns[i] = *c
	}
}

// Reset removes all results, and keeps the Columns.
func (r *Results) Reset() {
	r.Rows = r.Rows[:0]
	r.Starts = r.Starts[:0]
	r.Ends = r.Ends[:0]
	r.IDs = r.IDs[:0]
	r.Times = r.Times[:0]
	r.Panes = r.Panes[:0]
	r.Keys.Reset()
	r.replaced = r.replaced[:0]
}

// Add makes a result of a row of the Columns. All stamps in a batch must have the same parts.
func (r *Results) Add(row int, stamp *Stamp) {
	r.Rows = append(r.Rows, uint32(row))
	r.Times = append(r.Times, stamp.Time)
	if stamp.HasWindow {
		r.Starts = append(r.Starts, stamp.Start)
		r.Ends = append(r.Ends, stamp.End)
	}
	if stamp.HasID {
		r.IDs = append(r.IDs, stamp.ID)
	}
}

// AddPane gives the last result a copy of a pane. Call it for every result of a batch, or for none.
func (r *Results) AddPane(pane Pane) {
	first := len(r.replaced)
	r.replaced = append(r.replaced, pane.Replaces...)
	pane.Replaces = r.replaced[first:]
	r.Panes = append(r.Panes, pane)
}

// Len returns the number of results.
func (r *Results) Len() int { return len(r.Rows) }

// First returns a view of the first results, to read in place of the batch.
func (r *Results) First(count int) *Results {
	view := *r
	view.Rows = r.Rows[:count]
	return &view
}

// Labels returns each column's name as a JSON string, or "" for a whole record.
func (r *Results) Labels() []string { return r.labels }

// Key returns the text of a result's Kafka key, or nil if the result has no key.
func (r *Results) Key(i int) []byte {
	if text := r.Keys.Text(i); text != "" {
		return value.Bytes(text)
	}
	if r.Keys.Kind(i) == value.KindNull {
		return nil
	}
	return []byte{}
}

// Stamp returns what Add was given for a result.
func (r *Results) Stamp(i int) Stamp {
	stamp := Stamp{Time: r.Times[i], HasWindow: len(r.Starts) > 0, HasID: len(r.IDs) > 0}
	if stamp.HasWindow {
		stamp.Start = r.Starts[i]
		stamp.End = r.Ends[i]
	}
	if stamp.HasID {
		stamp.ID = r.IDs[i]
	}
	return stamp
}

// Pane returns a result's pane, which is the zero Pane if the batch has none.
func (r *Results) Pane(i int) Pane {
	if len(r.Panes) == 0 {
		return Pane{}
	}
	return r.Panes[i]
}

// HasCapped reports whether any column of a result has the mark value.Capped. The result then has the member
// CappedName, which lists the CappedLabels.
func (r *Results) HasCapped(i int) bool {
	for c := range r.Columns {
		if r.isCapped(c, i) {
			return true
		}
	}
	return false
}

// CappedLabels yields the label of each named column of a result that has the mark value.Capped.
func (r *Results) CappedLabels(i int) iter.Seq[string] {
	return func(yield func(string) bool) {
		for c, label := range r.labels {
			if label != "" && r.isCapped(c, i) && !yield(label) {
				return
			}
		}
	}
}

func (r *Results) isCapped(c, i int) bool {
	return r.Columns[c].Marks(int(r.Rows[i]))&value.Capped != 0
}

// RecordMembers yields the label and the JSON of each member of a whole record in a result, except for the names
// that the result uses itself. The JSON may not be compact.
func (r *Results) RecordMembers(record value.Value, i int) iter.Seq2[string, string] {
	return func(yield func(label, text string) bool) {
		if !IsObject(record) {
			return
		}
		for label, text := range Parts(record.Text) {
			if !r.usesName(Unquote(label), i) && !yield(label, text) {
				return
			}
		}
	}
}

func (r *Results) usesName(name string, i int) bool {
	return name != "" && slices.Contains(r.names, name) ||
		name == "_timestamp" && len(r.Times) > 0 ||
		name == CappedName && r.HasCapped(i)
}
