// Package decode turns records into Arrow batches.
package decode

import (
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/format"
)

// The decoder's types.
type (
	Decoder  = format.Decoder
	Elements = format.Elements
	Census   = format.Census
	Missing  = format.Missing
	Unread   = format.Unread
)

// The decoder's functions and values.
var (
	NewDecoder    = format.NewDecoder
	MissingFields = format.MissingFields
	PrefixedKey   = format.PrefixedKey
	InEnvelope    = format.InEnvelope
)

// Split appends the events that a record's value holds.
func Split(framing format.Framing, events [][]byte, data []byte) ([][]byte, *record.Rejection) {
	return framing.Split(events, data)
}
