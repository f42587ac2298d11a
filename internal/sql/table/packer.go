package table

import (
	"strings"

	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
)

// chunkRows is the most rows that are added at a time, between two looks at the limit and under one hold of the lock.
const chunkRows = 1024

// packer computes a table's keys and columns from its fields, and packs them, a chunk of rows at a time.
type packer struct {
	table         *Table
	scope         expr.Scope
	keyList, kept *expr.List

	fields []column.Column // views of the chunk's rows
	keys   keyBatch
	packed []byte
	ends   []int // row i is packed[ends[i]:ends[i+1]]
}

func newPacker(t *Table) *packer {
	p := &packer{table: t}
	p.keyList = p.scope.NewList(t.Keys)
	p.kept = p.scope.NewList(t.Columns)
	return p
}

// pack takes a chunk from the start of the rows [from, to), and returns its length, which is at least 1.
func (p *packer) pack(fields []column.Column, from, to int) (rows int) {
	rows = min(to-from, chunkRows)
	p.fields = column.SliceAll(p.fields[:0], fields, from, from+rows)
	for i := range p.fields {
		if !p.table.HasHad(i) && p.fields[i].Count(value.KindNull) < rows {
			p.table.filled.Store(i, true)
		}
	}

	p.scope.Begin(rows)
	parts := p.keyList.Eval(p.fields, rows)
	columns := p.kept.Eval(p.fields, rows)
	rows = p.keys.load(parts, p.scope.Rows())

	packed := p.packed[:0]
	p.ends = append(p.ends[:0], 0)
	for row := range rows {
		if p.keys.canMatch(row) {
			packed = appendText(packed, p.keys.EncodedKey(row))
			for _, values := range columns {
				packed = appendValue(packed, values.At(row))
			}
		}
		p.ends = append(p.ends, len(packed))
	}
	p.packed = packed
	return rows
}

// row returns a packed row of the chunk, or "" if its key can match nothing.
func (p *packer) row(i int) string { return value.Borrow(p.packed[p.ends[i]:p.ends[i+1]]) }

// showKey returns the key of a row of the chunk, for a message.
func (p *packer) showKey(i int) string {
	var shown []string
	for _, part := range p.keys.parts {
		shown = append(shown, record.Excerpt(part.At(i)))
	}
	return strings.Join(shown, ", ")
}
