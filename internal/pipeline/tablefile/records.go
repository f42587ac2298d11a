package tablefile

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sessionizer/sessionizer/internal/base/timetext"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
)

// The columns of a plain file that are no part of a record's value.
const (
	keyColumn  = "_key"
	timeColumn = "_kafka_time"
)

// recordMaker makes a topic's records of a file's rows. The first row decides which of two forms the file has.
//
// In a dump, as kcat -J and rpk write it, each row is an envelope with a key, a timestamp and a value. In a plain file
// each row is a value, and may have the columns _key and _kafka_time besides.
type recordMaker struct {
	times    timetext.Format
	needsKey bool // the query reads _key
	// hasAllColumns means that every row has every column, so that a row with only a key has NULL in the others.
	hasAllColumns bool
	warn          func(message string)

	isDump   bool
	keyName  string // in a plain file, the column that has the key
	count    int    // of the rows so far
	hasTimes bool   // some row has had a timestamp
	hasData  bool   // some row of a plain file has had more than its key and its timestamp

	members members
	records []record.Record
}

// members are those of one row.
type members []member

type member struct {
	name, label string // the label is the name as a JSON string
	text        string // the value as JSON
}

// find returns the first of some members that a row has, which may be NULL.
func (m members) find(names ...string) (v value.Value, found bool) {
	for _, name := range names {
		if i := slices.IndexFunc(m, func(each member) bool { return each.name == name }); i >= 0 {
			return format.ValueOf(m[i].text), true
		}
	}
	return value.Null, false
}

func (m members) has(names ...string) bool {
	_, found := m.find(names...)
	return found
}

// isEnvelope reports whether a row describes a record, rather than being a record's value. In a file with
// columns, a NULL is too weak a sign of a tombstone.
func (m members) isEnvelope(hasAllColumns bool) bool {
	content, hasContent := m.find("payload", "value")
	if m.has("partition") && m.has("offset") {
		return hasContent || m.has("key")
	}

	isForeign := func(each member) bool {
		return !slices.Contains([]string{"topic", "key", "payload", "value", "ts", "timestamp", "headers"}, each.name)
	}
	holdsObject := content.HasText() && strings.HasPrefix(content.Text, "{")
	isTombstone := hasContent && content.IsNull() && m.has("ts", "timestamp") && !hasAllColumns
	return m.has("key") && (holdsObject || isTombstone) && !slices.ContainsFunc(m, isForeign)
}

// recordsOf returns a record for each row, whose Offset is the row's place. The rows' first column has them whole.
func (r *recordMaker) recordsOf(rows *format.Rows, unit string) ([]record.Record, error) {
	r.records = r.records[:0]
	for row, place := range rows.Places {
		r.members = r.members[:0]
		for label, text := range format.Parts(rows.Columns[0].Text(row)) {
			r.members = append(r.members, member{name: r.nameOf(label), label: label, text: text})
		}
		if r.count == 0 {
			r.chooseForm()
		}
		r.count++

		rec, err := r.recordOf(r.members)
		if err != nil {
			return nil, fmt.Errorf("%s %d: %w", unit, place, err)
		}
		rec.Offset = place
		r.records = append(r.records, rec)
	}
	return r.records, nil
}

// nameOf returns the name of a member. In a file with columns, _key and _kafka_time may be in any case, as others may.
func (r *recordMaker) nameOf(label string) string {
	name := format.Unquote(label)
	if r.hasAllColumns && (strings.EqualFold(name, keyColumn) || strings.EqualFold(name, timeColumn)) {
		return strings.ToLower(name)
	}
	return name
}

func (r *recordMaker) chooseForm() {
	r.isDump = r.members.isEnvelope(r.hasAllColumns)
	r.keyName = keyColumn
	if r.isDump || !r.needsKey || r.members.has(keyColumn) {
		return
	}

	first := slices.IndexFunc(r.members, func(each member) bool { return each.name != timeColumn })
	if r.members.has("key") {
		r.keyName = "key"
	} else if first >= 0 {
		r.keyName = strings.Clone(r.members[first].name)
		r.warn(fmt.Sprintf("it has no column _key, so its first column, %.80q, is taken for the key", r.keyName))
	}
}

func (r *recordMaker) recordOf(row members) (record.Record, error) {
	var key, timestamp value.Value
	rec := record.Record{Time: record.NoTime}
	if r.isDump {
		key, _ = row.find("key")
		timestamp, _ = row.find("ts", "timestamp")
		content, _ := row.find("payload", "value")
		rec.Value = bytesOf(content)
	} else {
		key, _ = row.find(r.keyName)
		timestamp, _ = row.find(timeColumn)
		rec.Value = r.plainValue(row)
	}
	rec.Key = bytesOf(key)

	isUnset := timestamp.IsNull() || timestamp == value.Int(record.NoTime)
	if isUnset {
		return rec, nil
	}
	micros, ok := timestamp.TimestampIn(r.times)
	if !ok {
		return rec, fmt.Errorf("its Kafka timestamp, %.80q, is not a time such as 2026-03-01T10:00:00Z", timestamp)
	}
	rec.Time = micros
	r.hasTimes = true
	return rec, nil
}

// bytesOf returns a value as text, or nil for NULL.
func bytesOf(v value.Value) []byte {
	if v.IsNull() {
		return nil
	}
	return v.AppendKey([]byte{})
}

// plainValue returns the value of a plain file's row, or nil for a tombstone. That is a row with nothing but its _key
// and its timestamp, in a file that is more than a list of keys.
func (r *recordMaker) plainValue(row members) []byte {
	object := []byte{'{'}
	hasData := false
	for _, each := range row {
		if each.name != keyColumn && each.name != timeColumn {
			object = append(append(append(format.Separate(object), each.label...), ':'), each.text...)
			hasData = hasData || each.text != format.Null || !r.hasAllColumns
		}
	}

	r.hasData = r.hasData || hasData
	if r.hasData && !hasData && row.has(keyColumn) {
		return nil
	}
	return append(object, '}')
}
