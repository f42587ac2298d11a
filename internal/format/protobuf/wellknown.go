package protobuf

import (
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/sessionizer/sessionizer/internal/base/timetext"
	"github.com/sessionizer/sessionizer/internal/data/value"
)

// wellKnown says which of the well-known types a message is, if any. Those types do not read as objects of their
// fields.
type wellKnown uint8

const (
	ordinary      wellKnown = iota
	jsonContainer           // Struct or ListValue, which reads as its only field
	jsonValue               // Value, which reads as whichever field is set
	anyMessage

	// The types from here on read as scalars.
	wrapper
	timestamp
	duration
	decimal
	fieldMask
)

func (k wellKnown) isScalar() bool { return k >= wrapper }

// wellKnownKinds has what each type reads as, except for a wrapper, which reads as its field does.
var wellKnownKinds = [...]value.Kind{
	jsonContainer: value.KindJSON,
	jsonValue:     value.KindJSON,
	anyMessage:    value.KindJSON,
	timestamp:     value.KindTime,
	duration:      value.KindInterval,
	decimal:       value.KindFloat,
	fieldMask:     value.KindString,
}

var wellKnownByName = map[protoreflect.FullName]wellKnown{
	"google.protobuf.Struct":    jsonContainer,
	"google.protobuf.ListValue": jsonContainer,
	"google.protobuf.Value":     jsonValue,
	"google.protobuf.Any":       anyMessage,
	"google.protobuf.Timestamp": timestamp,
	"google.protobuf.Duration":  duration,
	"google.protobuf.FieldMask": fieldMask,
	"confluent.type.Decimal":    decimal,
}

// wellKnownOf goes by a message's file as well as its name, so that the fields are sure to be the usual ones.
func wellKnownOf(d protoreflect.MessageDescriptor) wellKnown {
	path := d.ParentFile().Path()
	if path == "google/protobuf/wrappers.proto" {
		return wrapper
	}
	if isBuiltIn(path) {
		return wellKnownByName[d.FullName()]
	}
	return ordinary
}

// The numbers of the fields of a Timestamp.
const (
	secondsNumber = 1
	nanosNumber   = 2
)

// readUsualTimestamp is the fast path for a Timestamp that has its seconds, from 1970 on, and then perhaps its
// nanoseconds. It reports false for any other.
func readUsualTimestamp(data []byte) (t value.Value, ok bool) {
	const (
		secondsTag = secondsNumber << 3
		nanosTag   = nanosNumber << 3
	)
	if len(data) == 0 || data[0] != secondsTag {
		return t, false
	}

	var nanos uint64
	seconds, at := readVarint(data, 1)
	if at < len(data) && data[at] == nanosTag {
		nanos, at = readVarint(data, at+1)
	}
	if at != len(data) || seconds >= 1<<40 || nanos >= 1e9 {
		return t, false
	}
	return value.Time(int64(seconds)*timetext.Second + int64(nanos/1000)), true
}

// wellKnownScalar reads a message whose type reads as a scalar.
func (r *reader) wellKnownScalar(m *Message, list occurrenceList) value.Value {
	if m.wellKnown == timestamp && list.first == list.last {
		if t, ok := readUsualTimestamp(r.bytes(list)); ok {
			return t
		}
	}

	defer r.release(r.mark())
	fields := r.scan(m, list, nil)
	fieldValue := func(index int) value.Value { return r.scalar(&m.fields[index], fields[index]) }
	switch m.wellKnown {
	case timestamp, duration:
		const maxSeconds = 315_576_000_000 // the limit of a Duration, and beyond every valid time
		seconds := fieldValue(0).Bits
		if seconds < -maxSeconds || seconds > maxSeconds {
			return value.Null
		}
		micros := seconds*timetext.Second + fieldValue(1).Bits/1000
		if m.wellKnown == duration {
			return value.Interval(micros)
		}
		return value.Time(micros)
	case decimal:
		scale := int(fieldValue(2).Bits)
		v, ok := r.row.Decimal(r.bytes(fields[0]), scale)
		if !ok {
			r.fail(r.occurrences[list.last].start(), "a decimal has thousands of digits")
		}
		return v
	case fieldMask:
		var paths []string
		for rest := fields[0]; !rest.empty(); rest = r.tail(rest) {
			paths = append(paths, r.scalar(&m.fields[0], rest.head()).Text)
		}
		return value.String(strings.Join(paths, ","))
	}
	return fieldValue(0)
}
