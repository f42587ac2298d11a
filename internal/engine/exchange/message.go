package exchange

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/data/wire"
)

// message is a record that is being read. It decodes a few blocks at a time, so that their columns stay in the
// processor's cache. It keeps no reference to the record's value, which each call is given again.
type message struct {
	times []sourceTime
	rows  int

	// batch holds the rows [batchFrom, batchTo): the fixed columns, and then those of the Shape. For a record of
	// version 1 or 2, that is all the rows.
	batch              column.Batch
	batchFrom, batchTo int

	match     columnMatch
	nextBlock int          // where the block of the row batchTo starts in the value
	reader    *blockReader // nil until a block has been decoded
}

// open checks a record, and reads all but its blocks.
func open(encoded []byte, shape Shape) (*message, error) {
	if err := checkHead(encoded); err != nil {
		return nil, err
	}
	r := wire.NewReader(encoded[recordHeadBytes:])
	times, err := readTimes(r, shape.Sources)
	if err != nil {
		return nil, err
	}

	m := &message{times: times}
	if r.Len() == 0 {
		return m, nil
	}
	if encoded[0] <= ipcVersion {
		m.batch, err = readIPC(r.Take(r.Len()), shape)
		if err != nil {
			return nil, err
		}
		m.rows = m.batch.Len()
		m.batchTo = m.rows
		return m, nil
	}

	names := readNames(r)
	m.nextBlock = len(encoded) - r.Len()
	for r.Len() > 0 {
		rows, _ := cutBlock(r)
		m.rows += rows
	}
	if r.Err() != nil || m.rows > maxRecordRows {
		return nil, errMalformed
	}
	m.match, err = matchColumns(shape, len(names), func(name string) int { return slices.Index(names, name) })
	if err != nil {
		return nil, err
	}
	return m, nil
}

// seek makes the batch hold a row, which is not before the batch's first. It takes further blocks as long as the
// batch then has maxRows at most.
func (m *message) seek(encoded []byte, row, maxRows int) error {
	if row < m.batchTo {
		return nil
	}
	if m.reader == nil {
		m.reader = readerPool.Get().(*blockReader)
	}
	m.reader.batch = emptied(m.reader.batch, len(m.match.found)+len(m.match.lacked))
	m.batch = m.reader.batch
	m.batchFrom = m.batchTo

	for r := wire.NewReader(encoded[m.nextBlock:]); r.Len() > 0; {
		rows, columns := cutBlock(r)
		if m.batchTo > row && m.batchTo+rows-m.batchFrom > maxRows {
			break
		}
		m.batchTo += rows
		m.nextBlock = len(encoded) - r.Len()
		if m.batchTo <= row {
			m.batchFrom = m.batchTo
			continue
		}
		if err := m.reader.read(columns, rows, &m.match); err != nil {
			return err
		}
	}
	return nil
}

// close gives the batch's buffers away.
func (m *message) close() {
	if m.reader != nil {
		m.reader.release()
	}
}

// columnMatch says where a record has the columns that a receiver wants: the fixed ones, and those of its Shape.
type columnMatch struct {
	stored int           // how many columns the record has
	found  []foundColumn // in the record's order
	lacked []lackedColumn
}

type foundColumn struct{ stored, wanted int }

type lackedColumn struct {
	wanted int
	marks  value.Marks // of the NULLs that stand in for the column
}

// matchColumns finds the wanted columns among so many stored columns. indexOf gives -1 for a name that they lack.
func matchColumns(shape Shape, stored int, indexOf func(name string) int) (columnMatch, error) {
	match := columnMatch{stored: stored}
	for wanted, name := range shape.allColumns() {
		if index := indexOf(name); index >= 0 {
			match.found = append(match.found, foundColumn{stored: index, wanted: wanted})
			continue
		}

		marks, optional := shape.Optional[name]
		if !optional {
			return columnMatch{}, fmt.Errorf("it lacks the column %q, so another query wrote it", name)
		}
		match.lacked = append(match.lacked, lackedColumn{wanted: wanted, marks: marks})
	}
	slices.SortFunc(match.found, func(a, b foundColumn) int { return cmp.Compare(a.stored, b.stored) })
	return match, nil
}
