package querytest

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
)

// sendStep sends the records that a script spells out, or else those of a file.
type sendStep struct {
	line    int
	records []writtenRecord
	path    string
}

// writtenRecord is a record that a script spells out.
type writtenRecord struct {
	line    int
	value   []byte // nil for a tombstone
	headers []record.Header
	// How these are read depends on the settings. Each is nil if the record lacks it.
	key, timestamp *yaml.Node
}

var recordKeys = []string{"value", "key", "timestamp", "headers"}

func parseSend(e entry) (step, error) {
	send := &sendStep{line: e.key.Line}
	n := resolve(e.value)
	if n.Kind == yaml.MappingNode && len(n.Content) == 2 && normalKey(n.Content[0].Value) == "file" {
		var err error
		send.path, err = entriesOf(n)[0].text()
		return send, err
	}
	if n.Kind == yaml.ScalarNode && n.Value != "" {
		send.addText(n)
		return send, nil
	}

	for _, event := range itemsOf(n) {
		encoded, err := encode(event)
		if err != nil {
			return nil, err
		}
		send.records = append(send.records, writtenRecord{line: event.Line, value: encoded})
	}
	return send, send.requireRecords()
}

// wrapperKeys are the keys under which users may think that events belong.
var wrapperKeys = []string{"events", "event", "records", "rows", "value"}

// findWrapper returns the first event's key that seems to hold the real events, or nil.
func findWrapper(events *yaml.Node) *yaml.Node {
	items := itemsOf(events)
	if len(items) == 0 || resolve(items[0]).Kind != yaml.MappingNode {
		return nil
	}
	for _, e := range entriesOf(items[0]) {
		if slices.Contains(wrapperKeys, e.name) && resolve(e.value).Kind != yaml.ScalarNode {
			return resolve(e.key)
		}
	}
	return nil
}

// addText takes text as a record on each line, unless the text is a path.
func (s *sendStep) addText(n *yaml.Node) {
	if n.Style&yaml.LiteralStyle == 0 && !strings.HasPrefix(n.Value, "{") {
		s.path = n.Value
		return
	}
	for i, text := range strings.Split(n.Value, "\n") {
		line := n.Line
		if n.Style&yaml.LiteralStyle != 0 {
			line += 1 + i
		}
		if strings.TrimSpace(text) != "" {
			s.records = append(s.records, writtenRecord{line: line, value: []byte(text)})
		}
	}
}

func (s *sendStep) requireRecords() error {
	if len(s.records) == 0 {
		return findingAt(s.line, "the step sends nothing; give it an event, a list of events or the path of a file")
	}
	return nil
}

// encode returns a mapping or a list as JSON, and a single value as it is written. It returns nil for null.
func encode(n *yaml.Node) ([]byte, error) {
	json, err := appendJSON(nil, n)
	switch {
	case err != nil || string(json) == format.Null:
		return nil, err
	case resolve(n).Kind == yaml.ScalarNode:
		return append([]byte{}, resolve(n).Value...), nil
	}
	return json, nil
}

func parseSendRecords(e entry) (step, error) {
	send := &sendStep{line: e.key.Line}
	for _, item := range itemsOf(e.value) {
		if resolve(item).Kind != yaml.MappingNode {
			return nil, findingAt(item.Line, "a record is a mapping with the keys %s", strings.Join(recordKeys, ", "))
		}
		written := writtenRecord{line: item.Line}
		for _, part := range entriesOf(item) {
			if err := written.addPart(part); err != nil {
				return nil, err
			}
		}
		send.records = append(send.records, written)
	}
	return send, send.requireRecords()
}

func (w *writtenRecord) addPart(e entry) (err error) {
	switch normalKey(e.name) {
	case "value":
		w.value, err = encode(e.value)
	case "key":
		w.key = e.value
	case "timestamp":
		w.timestamp = resolve(e.value)
	case "headers":
		err = w.addHeaders(e)
	default:
		err = unknownKey(e, "a record", recordKeys)
	}
	return err
}

func (w *writtenRecord) addHeaders(e entry) error {
	headers, err := e.entries()
	if err != nil {
		return err
	}
	for _, header := range headers {
		encoded, err := encode(header.value)
		if err != nil {
			return err
		}
		w.headers = append(w.headers, record.Header{Key: header.name, Value: encoded})
	}
	return nil
}

// toRecord returns the record, with no offset yet.
func (w *writtenRecord) toRecord(d *driver) (rec record.Record, err error) {
	rec = record.Record{Value: w.value, Headers: w.headers, Time: record.NoTime}
	if w.timestamp != nil {
		var isTime bool
		rec.Time, isTime = value.String(w.timestamp.Value).TimestampIn(d.job.TimeFormat.Auto())
		if !isTime {
			return rec, findingAt(w.line, "the timestamp %.80q is no time", w.timestamp.Value)
		}
	}
	if w.key != nil {
		rec.Key, err = encode(w.key)
	}
	if rec.Key != nil && d.job.Input.Key.HasFields() {
		rec.Key, err = appendJSON(nil, w.key)
	}
	return rec, err
}

func (s *sendStep) run(r *scriptRun) error {
	r.line = s.line
	if s.path != "" {
		return s.sendFiles(r)
	}

	plan := r.driver.job.Plan
	for _, written := range s.records {
		if written.timestamp == nil && plan.TimedByRecord() {
			return findingAt(written.line, "the event has no Kafka timestamp, which is this query's event time; "+
				"name the field in the setting time, or give a timestamp in send_records")
		}
		rec, err := written.toRecord(r.driver)
		if err != nil {
			return err
		}
		r.queue(rec, origin{line: written.line})
	}
	if err := r.sendQueued(r.driver.writtenInput()); err != nil {
		return err
	}
	return r.checkStop(r.driver.settle())
}
