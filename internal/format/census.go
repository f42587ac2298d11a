package format

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/sessionizer/sessionizer/internal/suggest"
)

// A census keeps its first few small records, to suggest names from.
const (
	censusSamples  = 16
	maxSampleBytes = 16 << 10
	maxSampleDepth = 8
)

// Census notes which of a decoder's fields any record has had.
type Census struct {
	fields  []Field
	seen    []bool
	records int64
	samples [][]byte
}

func (c *Census) count(record []byte) {
	if c.records++; c.records <= censusSamples && len(record) <= maxSampleBytes {
		c.samples = append(c.samples, bytes.Clone(record))
	}
}

// Missing is a field that a query names and no record has had.
type Missing struct {
	Field   string
	Nearest string // a similar field that records do have, if any
}

// MissingFields returns the fields that none of the censuses has seen, and the
// number of records that they cover. All must be of the same fields.
func MissingFields(censuses ...*Census) (missing []Missing, records int64) {
	names := map[string]bool{"_time": true}
	for name := range Metadata {
		names[name] = true
	}
	for _, c := range censuses {
		records += c.records
		for _, sample := range c.samples {
			collectPaths(names, nil, sample)
		}
	}
	if records == 0 {
		return nil, 0
	}
	for i, f := range censuses[0].fields {
		if f.Source != FromValue || slices.ContainsFunc(censuses, func(c *Census) bool { return c.seen[i] }) {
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

func collectPaths(names map[string]bool, prefix Path, text []byte) {
	var members map[string]json.RawMessage
	if len(prefix) == maxSampleDepth || json.Unmarshal(text, &members) != nil {
		return
	}
	for name, member := range members {
		path := append(slices.Clip(prefix), Step{Name: name})
		names[path.String()] = true
		collectPaths(names, path, member)
	}
}
