package format

import (
	"maps"
	"slices"
	"strings"

	"github.com/sessionizer/sessionizer/internal/base/suggest"
	"github.com/sessionizer/sessionizer/internal/base/timetext"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/data/value"
)

// A census looks at its first few small records, to suggest names from.
const (
	censusSamples  = 16
	maxSampleBytes = 16 << 10
	maxSampleDepth = 8
)

// Census notes which of a decoder's fields any record has had.
type Census struct {
	fields  []Field
	seen    []*bool // nil for what no record need have
	records int64
	names   map[string]bool // the paths in the samples
	local   timetext.Format

	watchesKeys, prefixedKey bool
}

func newCensus(fields []Field, in Input) *Census {
	return &Census{
		fields: fields, seen: make([]*bool, len(fields)), names: map[string]bool{}, local: timetext.Format{}.In(in.Zone),
		watchesKeys: in.Value.Registry != nil && in.Key.Format == "" && slices.ContainsFunc(fields, func(f Field) bool { return f.Source == FromKey }),
	}
}

// newPart returns a part that reads some of the fields, and notes in values where it puts each.
func (c *Census) newPart(e Encoding, reads func(Field) bool, values []*value.Value) *part {
	captures := len(c.fields)
	for _, f := range c.fields {
		if f.Qualified {
			captures += 2
		}
	}
	p := newPart(e, captures)
	p.row.local = c.local
	for i, f := range c.fields {
		if !reads(f) {
			continue
		}
		capture := p.root.add(f.Path, i)
		values[i] = &p.row.values[capture]
		c.seen[i] = &p.row.seen[capture]
		if f.Presence || f.Qualified {
			probe := &probe{tested: capture, qualified: f.Qualified, whole: capture}
			if f.Qualified {
				captures -= 2
				probe.tested = p.root.add(f.Path[:1], captures)
				probe.bare = p.root.add(f.Path[1:], captures+1)
			}
			p.probes = append(p.probes, probe)
			values[i] = &probe.value
			c.seen[i] = &probe.seen
		}
		if len(f.Path) == 0 || f.Presence || f.Optional {
			c.seen[i] = nil
		}
	}
	return p
}

// Records returns how many have been decoded, some perhaps more than once.
func (c *Census) Records() int64 { return c.records }

func (c *Census) checkKey(key []byte) {
	c.prefixedKey = c.prefixedKey || c.watchesKeys && hasPrefix(key)
}

// sampler reads whole values for a Census.
type sampler struct {
	whole  *part
	prefix string
	names  map[string]bool
	wanted int
}

func newSampler(like *part, prefix string, c *Census) sampler {
	s := sampler{whole: newPart(like.Encoding, 1), prefix: prefix, names: c.names, wanted: censusSamples}
	s.whole.root.Object = like.root.Object
	s.whole.root.add(nil, 0)
	return s
}

func (s *sampler) add(data []byte, headers []record.Header) {
	s.wanted--
	if len(data) <= maxSampleBytes && s.whole.read(data, headers) == nil {
		s.collect(nil, s.whole.row.values[0])
	}
}

func (s *sampler) collect(within Path, v value.Value) {
	if len(within) == maxSampleDepth || !IsObject(v) {
		return
	}
	for name, member := range Parts(v.Text) {
		path := append(slices.Clip(within), Step{Name: unquoted(name)})
		s.names[s.prefix+path.String()] = true
		s.collect(path, ValueOf(member))
	}
}

// Missing is a field that a query names and no record has had.
type Missing struct {
	Field   string
	Nearest string // a similar field that records do have, if any
}

// PrefixedKey stands among the Missing where keys are taken as text, but seem to have the registry's prefix.
var PrefixedKey = Missing{Field: "_key"}

// MissingFields returns the fields that none of the censuses has seen, and the
// number of records that they cover. All must be of the same fields.
func MissingFields(censuses ...*Census) (missing []Missing, records int64) {
	names := map[string]bool{"_time": true}
	for name := range Metadata {
		names[name] = true
	}
	for _, c := range censuses {
		records += c.records
		maps.Copy(names, c.names)
	}
	if records == 0 {
		return nil, 0
	}
	if slices.ContainsFunc(censuses, func(c *Census) bool { return c.prefixedKey }) {
		missing = append(missing, PrefixedKey)
	}
	for i, f := range censuses[0].fields {
		if slices.ContainsFunc(censuses, func(c *Census) bool { return c.seen[i] == nil || *c.seen[i] }) {
			continue
		}
		nearest, _ := suggest.Nearest(strings.Trim(f.String(), `"`), slices.Sorted(maps.Keys(names)))
		missing = append(missing, Missing{Field: f.String(), Nearest: nearest})
	}
	return missing, records
}
