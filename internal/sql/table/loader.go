package table

import (
	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/slab"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/format/decode"
)

// Loader fills one set of a table's contents. It is not safe for concurrent use, but lookups may run beside it.
type Loader struct {
	// PlaceUnit is what the places of a file's rows count. It is "line" unless the caller changes it.
	PlaceUnit string

	table       *Table
	contents    *contents
	isPublished bool
	limit       int // in bytes, or 0

	packer  *packer
	hashes  []uint32      // by row of the chunk
	changes []change      // of a topic's chunk
	text    []byte        // what the changes have besides their packed rows
	records *recordReader // nil for a file

	// A file's rows are listed here with their places until they are published, for the sake of a DuplicateError.
	added  slab.Array[slab.Ref]
	places slab.Array[int64]

	horizon      int64
	checkedBytes int // the size of the contents when all their versions were last looked at
}

// NewLoader returns a Loader with empty contents, which no lookup sees before Publish. in says how a topic's records
// are written; each holds one row, whatever the framing. The contents may take limit bytes, or any number for 0.
func (t *Table) NewLoader(in format.Input, limit int) *Loader {
	l := &Loader{
		PlaceUnit: "line",
		table:     t,
		limit:     limit,
		packer:    newPacker(t),
		horizon:   beginning,
	}
	if t.IsFile {
		l.contents = newFileContents()
	} else {
		l.contents = newTopicContents(t.isByKafkaKey(in))
		l.records = newRecordReader(&t.Spec, in)
	}
	return l
}

// isByKafkaKey reports whether the only key is the bytes of the Kafka key, by which Kafka too tells rows apart.
func (s *Spec) isByKafkaKey(in format.Input) bool {
	key := s.Keys[0]
	function, _ := key.Parts()
	_, isConstant := key.Value()
	if len(s.Keys) > 1 || function != "" || isConstant || in.Key.HasFields() {
		return false
	}
	field := s.Fields[key.Input]
	return field.Part == format.FromKey && len(field.Path) == 0 && !field.Presence
}

// Publish makes the Loader's contents those that lookups see, in place of any others. A file's Loader is then done. A
// topic's may go on, and lookups see what it adds.
func (l *Loader) Publish() {
	l.isPublished = true
	l.added = slab.Array[slab.Ref]{}
	l.places = slab.Array[int64]{}
	l.table.current.Store(l.contents)
}

// SetLimit changes how many bytes the contents may take. 0 means any number.
func (l *Loader) SetLimit(bytes int) { l.limit = bytes }

// Bytes returns the heap memory that the Loader holds, apart from its buffers for one chunk of rows.
func (l *Loader) Bytes() int { return l.contents.bytes() + l.added.Bytes() + l.places.Bytes() }

// Stats describes the Loader's contents, whether or not they are published. It counts no lookups.
func (l *Loader) Stats() Stats { return l.contents.stats() }

// SeenFields returns which fields a topic's records have had.
func (l *Loader) SeenFields() *decode.SeenFields { return l.records.decoder.SeenFields() }

func (l *Loader) isOverLimit() bool { return l.limit > 0 && l.Bytes() > l.limit }

func (l *Loader) checkLimit() error {
	if !l.isOverLimit() {
		return nil
	}
	return &TooLargeError{Name: l.table.Name, Rows: l.contents.rows, Limit: l.limit}
}

// AddColumns adds rows to a file's contents. fields has a column for each of the Spec's Fields, and places has each
// row's place in the file. The error is a *DuplicateError or a *TooLargeError.
func (l *Loader) AddColumns(fields []column.Column, rows int, places []int64) error {
	for done := 0; done < rows; {
		count := l.packer.pack(fields, done, rows)
		if err := l.addPacked(places[done:][:count]); err != nil {
			return err
		}
		done += count
	}
	return nil
}

// addPacked adds the packer's chunk to a file's contents.
func (l *Loader) addPacked(places []int64) error {
	c := l.contents
	l.hashes = l.hashes[:0]
	for i := range places {
		l.hashes = append(l.hashes, slab.Hash(l.packer.keys.EncodedKey(i)))
	}
	l.added.Grow(uint32(c.rows + len(places)))
	l.places.Grow(uint32(c.rows + len(places)))

	for i, place := range places {
		l.prefetchAfter(&c.index, i)
		packed := l.packer.row(i)
		if packed == "" {
			c.unkeyed++
			continue
		}

		row, isNew := c.addRow(l.hashes[i], packed)
		if !isNew {
			return l.duplicate(row, i, place)
		}
		*l.added.At(uint32(c.rows - 1)) = row
		*l.places.At(uint32(c.rows - 1)) = place
	}
	return l.checkLimit()
}

// prefetchAfter precedes the use of hashes[i] in an index.
func (l *Loader) prefetchAfter(index *slab.Index, i int) {
	if i%slab.GroupLen == 0 {
		index.PrefetchAll(groupAt(l.hashes, i+2*slab.GroupLen))
	}
}

// duplicate returns the error for a row of the packer's chunk that has the key of an earlier row.
func (l *Loader) duplicate(earlier slab.Ref, i int, place int64) error {
	number := uint32(0)
	for *l.added.At(number) != earlier {
		number++
	}
	return &DuplicateError{
		Name:   l.table.Name,
		Keys:   l.table.keyNames(),
		Values: l.packer.showKey(i),
		First:  *l.places.At(number),
		Second: place,
		Unit:   l.PlaceUnit,
	}
}
