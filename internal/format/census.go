package format

import (
	"maps"
	"slices"
	"strings"

	"github.com/sessionizer/sessionizer/internal/suggest"
	"github.com/sessionizer/sessionizer/internal/value"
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
	seen    []*bool // nil for metadata
	records int64
	names   map[string]bool // the paths in the samples

	watchesKeys, prefixedKey bool
}

func newCensus(fields []Field, in Input) *Census {
	return &Census{
		fields: fields, seen: make([]*bool, len(fields)), names: map[string]bool{},
		watchesKeys: in.Value.Registry != nil && in.Key.Format == "" && slices.ContainsFunc(fields, func(f Field) bool { return f.Source == FromKey }),
	}
}

// newPart returns a part that reads some of the fields, and notes in values where it puts each.
func (c *Census) newPart(e Encoding, reads func(Field) bool, values []*value.Value) *part {
	p := newPart(e, len(c.fields))
	for i, f := range c.fields {
		if !reads(f) {
			continue
		}
		capture := p.root.add(f.Path, i)
		if values[i] = &p.row.values[capture]; len(f.Path) > 0 {
			c.seen[i] = &p.row.seen[capture]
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
	s := sampler{newPart(like.Encoding, 1), prefix, c.names, censusSamples}
	s.whole.root.Object = like.root.Object
	s.whole.root.add(nil, 0)
	return s
}

func (s *sampler) add(data []byte, headers []Header) {
	if s.wanted--; len(data) <= maxSampleBytes && s.whole.read(data, headers) == nil {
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
		m := Missing{Field: f.String()}
		if nearest, likely := suggest.Nearest(strings.Trim(m.Field, `"`), slices.Sorted(maps.Keys(names))); likely {
			m.Nearest = nearest
		}
		missing = append(missing, m)
	}
	return missing, records
}
