package decode

import (
	"maps"
	"slices"
	"strings"

	"github.com/sessionizer/sessionizer/internal/base/suggest"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
)

// A sampler reads its first few records whole, if they are small, to find names to suggest.
const (
	maxSamples     = 16
	maxSampleBytes = 16 << 10
	maxSampleDepth = 8
)

// SeenFields notes which of a decoder's fields any record has had, so that a misspelt name can be reported.
// It must not be read while its decoder is decoding.
type SeenFields struct {
	fields []format.Field
	// flags points, for each field, to whether any record has had it. It is nil for a field that no record need have.
	flags        []*bool
	records      int64
	sampledPaths map[string]bool

	checksKeys     bool // keys are read as text, although a registry is configured
	sawPrefixedKey bool
}

func newSeenFields(fields []format.Field, in format.Input) *SeenFields {
	readsKeysAsText := in.Key.Format == "" && slices.ContainsFunc(fields, isKeyField)
	return &SeenFields{
		fields:       fields,
		flags:        make([]*bool, len(fields)),
		sampledPaths: map[string]bool{},
		checksKeys:   readsKeysAsText && in.Value.Registry != nil,
	}
}

// Records returns how many records have been decoded. A record that is decoded again counts again.
func (s *SeenFields) Records() int64 { return s.records }

func (s *SeenFields) checkKey(key []byte) {
	if s.checksKeys && format.HasPrefix(key) {
		s.sawPrefixedKey = true
	}
}

// note notes that some record has had a field.
func (s *SeenFields) note(field int) {
	if s.flags[field] != nil {
		*s.flags[field] = true
	}
}

// lacks reports whether some record should have had a field, and none has.
func (s *SeenFields) lacks(field int) bool { return s.flags[field] != nil && !*s.flags[field] }

// sampler collects the paths that the first records have.
type sampler struct {
	whole     *extractor // selects the whole value
	prefix    string     // is put before each path
	paths     map[string]bool
	remaining int // how many more records to take
}

func newSampler(e format.Encoding, prefix string, seen *SeenFields) sampler {
	whole := newExtractor(e, 1, nil)
	whole.selection.Add(nil, 0)
	return sampler{
		whole:     whole,
		prefix:    prefix,
		paths:     seen.sampledPaths,
		remaining: maxSamples,
	}
}

func (s *sampler) add(data []byte, headers []record.Header) {
	s.remaining--
	if len(data) > maxSampleBytes {
		return
	}
	if rejection := s.whole.read(data, headers); rejection == nil {
		s.collect(nil, s.whole.row.Values[0])
	}
}

// collect notes the paths of the members of v, which is the value at parent.
func (s *sampler) collect(parent format.Path, v value.Value) {
	if len(parent) == maxSampleDepth || !format.IsObject(v) {
		return
	}
	for name, text := range format.Parts(v.Text) {
		path := append(slices.Clip(parent), format.Step{Name: format.Unquote(name)})
		s.paths[s.prefix+path.String()] = true
		s.collect(path, format.ValueOf(text))
	}
}

// MissingField is a field that a query names and no record has had.
type MissingField struct {
	Field   string
	Nearest string // a similar field that records do have, or ""
}

// PrefixedKey is among the missing fields if keys are read as text, but seem to have the registry's prefix.
var PrefixedKey = MissingField{Field: "_key"}

// MissingFields returns the fields that none of several decoders has seen, and how many records they have decoded.
// All the decoders must have the same fields.
func MissingFields(all ...*SeenFields) (missing []MissingField, records int64) {
	known := map[string]bool{"_time": true}
	for name := range format.Metadata {
		known[name] = true
	}
	for _, seen := range all {
		records += seen.records
		maps.Copy(known, seen.sampledPaths)
	}
	if records == 0 {
		return nil, 0
	}

	if slices.ContainsFunc(all, func(seen *SeenFields) bool { return seen.sawPrefixedKey }) {
		missing = append(missing, PrefixedKey)
	}
	for i, f := range all[0].fields {
		if slices.ContainsFunc(all, func(seen *SeenFields) bool { return !seen.lacks(i) }) {
			continue
		}
		if f.IsInTable != nil && f.IsInTable() {
			continue
		}
		name := f.String()
		nearest, _ := suggest.Nearest(strings.Trim(name, `"`), slices.Sorted(maps.Keys(known)))
		missing = append(missing, MissingField{Field: name, Nearest: nearest})
	}
	return missing, records
}
