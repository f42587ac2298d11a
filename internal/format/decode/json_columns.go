package decode

import (
	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format/json"
)

// decodeJSON is decodeEach for records of JSON whose keys need no decoding. It reads the whole chunk, and then
// fills one column after another.
func (d *Decoder) decodeJSON(chunk []record.Record, firstRow int) {
	d.texts = d.texts[:0]
	for i := range chunk {
		text := chunk[i].Value
		if len(text) > record.MaxBytes {
			text = nil
		}
		d.texts = append(d.texts, text)
	}

	refusals := d.json.Read(d.texts)
	for _, refusal := range refusals {
		why := *refusal.Why
		text := chunk[refusal.Row].Value
		if len(text) > record.MaxBytes {
			why = record.Oversized
		}
		d.unread = append(d.unread, Unread{Row: firstRow + refusal.Row, Rejection: d.value.explain(why, text)})
	}

	for _, out := range d.outputs {
		to := &d.columns[out.field]
		if out.probe != nil {
			out.probe.appendColumn(to, d.json, len(chunk), refusals)
			continue
		}
		d.json.AppendColumn(to, out.capture)
		if seen := &d.value.row.Seen[out.capture]; !*seen {
			*seen = d.json.AnyHas(out.capture)
		}
	}
	clear(d.texts) // or else they would keep their whole batch in memory
}

// appendColumn appends the probe's value for each of a reader's rows.
func (p *probe) appendColumn(to *column.Column, reader *json.BatchReader, rows int, refusals []json.Refusal) {
	switch {
	case !p.qualified:
		first := to.Len()
		for row := range rows {
			to.Append(value.Bool(reader.Has(row, p.tested)))
		}
		for _, refusal := range refusals {
			to.Set(first+refusal.Row, value.KindNull, 0)
		}
	case !reader.AnyHas(p.tested):
		reader.AppendColumn(to, p.unqualified)
		p.seen = p.seen || reader.AnyHas(p.unqualified)
	default:
		for row := range rows {
			capture := p.unqualified
			if reader.HasNullOrObject(row, p.tested) {
				capture = p.withTable
			}
			to.Append(reader.Value(row, capture))
			p.seen = p.seen || reader.Has(row, capture)
		}
	}
}
