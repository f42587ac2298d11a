package format

import (
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/data/value"
)

// probe gives a Field whose value depends on whether the record has a path at all, null or not.
type probe struct {
	tested int // the capture of that path: a Presence's own, or the first step of a Qualified one

	// Of a Qualified field: the captures of its path, and of that without the first step.
	qualified   bool
	whole, bare int

	value      value.Value
	seen       bool // whether any record has had the field
	seenBefore bool // the tested capture's own flag, which is cleared for one record
}

func (p *probe) look(row *Row) {
	has := row.seen[p.tested]
	if !p.qualified {
		p.value = value.Bool(has)
		return
	}
	taken := p.bare
	if own := row.values[p.tested]; has && (own.IsNull() || IsObject(own)) {
		taken = p.whole
	}
	p.value = row.values[taken]
	p.seen = p.seen || row.seen[taken]
}

// readProbed is Reader.Read for a part that has probes. Two of those may test one capture.
func (p *part) readProbed(data []byte) *record.Rejection {
	for _, each := range p.probes {
		each.seenBefore = p.row.seen[each.tested]
	}
	for _, each := range p.probes {
		p.row.seen[each.tested] = false
	}
	why := p.reader.Read(data, &p.row)
	for _, each := range p.probes {
		each.look(&p.row)
	}
	for _, each := range p.probes {
		p.row.seen[each.tested] = p.row.seen[each.tested] || each.seenBefore
	}
	return why
}
