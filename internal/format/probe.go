package format

import "github.com/sessionizer/sessionizer/internal/value"

// probe gives a Field whose value depends on whether the record has a path at all, null or not.
type probe struct {
	capture  int
	fallback int // the capture to take where the record lacks the path, or noCapture for a Presence

	value      value.Value
	seen       bool // whether any record has had the path or the fallback
	seenBefore bool // the capture's own flag, which is cleared for one record
}

func (p *probe) look(row *Row) {
	switch has := row.seen[p.capture]; {
	case p.fallback == noCapture:
		p.value = value.Bool(has)
	case has:
		p.value, p.seen = row.values[p.capture], true
	default:
		p.value, p.seen = row.values[p.fallback], p.seen || row.seen[p.fallback]
	}
}

// readProbed is Reader.Read for a part that has probes. Two of those may share a capture.
func (p *part) readProbed(data []byte) *Rejection {
	for _, each := range p.probes {
		each.seenBefore = p.row.seen[each.capture]
	}
	for _, each := range p.probes {
		p.row.seen[each.capture] = false
	}
	why := p.reader.Read(data, &p.row)
	for _, each := range p.probes {
		each.look(&p.row)
	}
	for _, each := range p.probes {
		p.row.seen[each.capture] = p.row.seen[each.capture] || each.seenBefore
	}
	return why
}
