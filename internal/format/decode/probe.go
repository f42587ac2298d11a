package decode

import (
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
)

// probe computes a field whose value depends on whether the record has a path at all, null or not: a field that is
// Presence or Qualified.
type probe struct {
	// tested is the capture of that path. It is the field's whole path, or the first step of a qualified field.
	tested int

	qualified   bool
	withTable   int // the capture of a qualified field's whole path
	unqualified int // the capture of that path without its first step

	value value.Value
	seen  bool // whether any record has had a qualified field

	savedSeen bool // Row.Seen[tested] as it was before the current record
}

// newQualifiedProbe selects the other two paths that a qualified field needs, with the captures spare and spare+1.
func newQualifiedProbe(s *format.Selection, path format.Path, capture, spare int) *probe {
	return &probe{
		tested:      s.Add(path[:1], spare),
		qualified:   true,
		withTable:   capture,
		unqualified: s.Add(path[1:], spare+1),
	}
}

// evaluate sets the probe's value. row.Seen[p.tested] must cover the current record only.
func (p *probe) evaluate(row *format.Row) {
	present := row.Seen[p.tested]
	if !p.qualified {
		p.value = value.Bool(present)
		return
	}

	capture := p.unqualified
	first := row.Values[p.tested]
	if present && (first.IsNull() || format.IsObject(first)) {
		capture = p.withTable
	}
	p.value = row.Values[capture]
	if row.Seen[capture] {
		p.seen = true
	}
}

// readWithProbes reads data with the tested captures' Seen flags cleared, so that they tell what this one record has.
// Two probes may test one capture, so each step is done for all probes before the next step.
func (x *extractor) readWithProbes(data []byte) *record.Rejection {
	for _, p := range x.probes {
		p.savedSeen = x.row.Seen[p.tested]
	}
	for _, p := range x.probes {
		x.row.Seen[p.tested] = false
	}

	rejection := x.reader.Read(data, &x.row)
	for _, p := range x.probes {
		p.evaluate(&x.row)
	}

	for _, p := range x.probes {
		if p.savedSeen {
			x.row.Seen[p.tested] = true
		}
	}
	return rejection
}
