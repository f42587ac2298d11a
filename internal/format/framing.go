package format

import (
	"bytes"
	"fmt"

	"github.com/sessionizer/sessionizer/internal/data/record"
)

// Framing says how one record holds several events.
type Framing string

// The framings. With the zero Framing, a record is one event.
const (
	Newline Framing = "newline"
	Array   Framing = "array"
)

// MaxEvents is the most that one record or one unnested array may hold, inclusive.
const MaxEvents = 100_000

// Overfull is the Rejection of more than MaxEvents.
var Overfull = record.Rejection{Reason: record.TooLarge, Detail: fmt.Sprintf("the record holds more than %d events", MaxEvents)}

// Split appends a record's events, which it does not validate. It appends none
// for a record that is to be decoded whole: a blank one, or one that is no array.
func (f Framing) Split(events [][]byte, rec []byte) ([][]byte, *record.Rejection) {
	first := len(events)
	switch start := jsonStart(rec); {
	case f == "" || len(rec) > record.MaxBytes:
	case f == Newline && hasPrefix(rec) && !bytes.HasPrefix(rec[start:], []byte{'{'}):
	case f == Newline:
		if hasPrefix(rec) {
			rec = rec[start:] // the schema's number may hold a line feed
		}
		for line := range bytes.SplitSeq(rec, []byte{'\n'}) {
			if len(bytes.TrimSpace(line)) > 0 && len(events) <= first+MaxEvents {
				events = append(events, line)
			}
		}
	case start < len(rec) && rec[start] == '[':
		events = splitArray(events, rec[start+1:], first+MaxEvents+1)
	}
	if len(events) > first+MaxEvents {
		return events[:first], &Overfull
	}
	return events, nil
}

// splitArray goes by brackets and quotes alone, so that a fault stays inside its
// element. Where the array is not closed, the rest is one event that is sure to be
// invalid. An empty array is one blank event.
func splitArray(events [][]byte, data []byte, most int) [][]byte {
	first := len(events)
	start := 0
	depth := 0
	for i := 0; i < len(data) && len(events) < most; i++ {
		switch c := data[i]; {
		case c == '"':
			i = closingQuote(data, i)
		case c == '{' || c == '[':
			depth++
		case depth > 0 && (c == '}' || c == ']'):
			depth--
		case depth == 0 && (c == ',' || c == ']' && skipSpace(data, i+1) == len(data)):
			if event := bytes.TrimSpace(data[start:i]); len(event) > 0 || c == ']' && len(events) == first {
				events = append(events, event)
			}
			start = i + 1
			if c == ']' {
				return events
			}
		}
	}
	return append(events, data[start:], unclosed)
}

// unclosed is the event that stands for an array's missing end.
var unclosed = []byte("[")
