package decode

import (
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/format/json"
)

// EnvelopeWarning is the warning that a record which is read as plain JSON has Kafka Connect's envelope.
var EnvelopeWarning = record.Warning{
	Concern: record.ConnectEnvelope,
	Subject: "a record has Kafka Connect's schema and payload; " +
		"SESSIONIZER_FORMAT=connect_json reads the payload's fields, and decodes its decimals and times",
}

// envelopeDetector notices Kafka Connect's records among records that are read as plain JSON.
// The zero envelopeDetector checks nothing.
type envelopeDetector struct {
	scanner *json.EnvelopeScanner
	// checksLeft bounds the cost, since each check scans a record again.
	checksLeft int
}

func newEnvelopeDetector(f format.Format) envelopeDetector {
	if !isPlainJSON(f) {
		return envelopeDetector{}
	}
	return envelopeDetector{scanner: json.NewEnvelopeScanner(), checksLeft: 4 * maxSamples}
}

// shouldCheck reports whether a record is worth a check: it is a sample, or it starts as Connect's records do.
func (e *envelopeDetector) shouldCheck(data []byte, isSample bool) bool {
	const start = `{"schema":{`
	if e.checksLeft <= 0 {
		return false
	}
	return isSample || (len(data) > len(start) && string(data[:len(start)]) == start)
}

// check reports whether a record has the envelope. Once one has, no other record is worth a check.
func (e *envelopeDetector) check(data []byte) bool {
	e.checksLeft--
	if !e.scanner.IsEnvelope(data) {
		return false
	}
	e.checksLeft = 0
	return true
}
