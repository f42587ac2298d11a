package protobuf

import (
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	// The files that a schema may import with no reference to them.
	_ "google.golang.org/genproto/googleapis/type/calendarperiod"
	_ "google.golang.org/genproto/googleapis/type/color"
	_ "google.golang.org/genproto/googleapis/type/date"
	_ "google.golang.org/genproto/googleapis/type/datetime"
	_ "google.golang.org/genproto/googleapis/type/dayofweek"
	_ "google.golang.org/genproto/googleapis/type/decimal"
	_ "google.golang.org/genproto/googleapis/type/expr"
	_ "google.golang.org/genproto/googleapis/type/fraction"
	_ "google.golang.org/genproto/googleapis/type/interval"
	_ "google.golang.org/genproto/googleapis/type/latlng"
	_ "google.golang.org/genproto/googleapis/type/localized_text"
	_ "google.golang.org/genproto/googleapis/type/money"
	_ "google.golang.org/genproto/googleapis/type/month"
	_ "google.golang.org/genproto/googleapis/type/phone_number"
	_ "google.golang.org/genproto/googleapis/type/postaladdress"
	_ "google.golang.org/genproto/googleapis/type/quaternion"
	_ "google.golang.org/genproto/googleapis/type/timeofday"
	_ "google.golang.org/protobuf/types/known/anypb"
	_ "google.golang.org/protobuf/types/known/apipb"
	_ "google.golang.org/protobuf/types/known/durationpb"
	_ "google.golang.org/protobuf/types/known/emptypb"
	_ "google.golang.org/protobuf/types/known/fieldmaskpb"
	_ "google.golang.org/protobuf/types/known/structpb"
	_ "google.golang.org/protobuf/types/known/timestamppb"
	_ "google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/sessionizer/sessionizer/internal/base/timetext"
	"github.com/sessionizer/sessionizer/internal/data/value"
)

// builtInFiles are the others of those. Confluent's clients name this one in two ways.
var builtInFiles = map[string]string{
	"confluent/type/decimal.proto":  `syntax = "proto3"; package confluent.type; message Decimal { bytes value = 1; uint32 precision = 2; int32 scale = 3; }`,
	"confluent/types/decimal.proto": `syntax = "proto3"; import public "confluent/type/decimal.proto";`,
}

func isBuiltIn(path string) bool {
	_, err := protoregistry.GlobalFiles.FindFileByPath(path)
	return err == nil && strings.HasPrefix(path, "google/") || builtInFiles[path] != ""
}

// wellKnown says what a message stands for.
type wellKnown uint8

const (
	ordinary  wellKnown = iota
	container           // Struct and ListValue: their one field
	dynamic             // Value: whichever field is set
	packedAny
	// The messages from here on stand for single values.
	wrapper
	timestamp
	duration
	decimal
	fieldMask
)

func (k wellKnown) isScalar() bool { return k >= wrapper }

func (k wellKnown) kind() value.Kind {
	return [...]value.Kind{
		container: value.KindJSON, dynamic: value.KindJSON, packedAny: value.KindJSON,
		timestamp: value.KindTime, duration: value.KindInterval, decimal: value.KindFloat, fieldMask: value.KindString,
	}[k]
}

var wellKnownTypes = map[protoreflect.FullName]wellKnown{
	"google.protobuf.Struct": container, "google.protobuf.ListValue": container, "google.protobuf.Value": dynamic, "google.protobuf.Any": packedAny,
	"google.protobuf.Timestamp": timestamp, "google.protobuf.Duration": duration, "google.protobuf.FieldMask": fieldMask, "confluent.type.Decimal": decimal,
}

// wellKnownAs goes by the file too, so that the fields are sure to be the usual ones.
func wellKnownAs(d protoreflect.MessageDescriptor) wellKnown {
	switch path := d.ParentFile().Path(); {
	case path == "google/protobuf/wrappers.proto":
		return wrapper
	case isBuiltIn(path):
		return wellKnownTypes[d.FullName()]
	}
	return ordinary
}

// usualTime reads a Timestamp that has its seconds, from 1970 on, and then perhaps its nanoseconds.
func usualTime(data []byte) (t value.Value, ok bool) {
	const secondsTag, nanosTag = 1 << 3, 2 << 3
	if len(data) == 0 || data[0] != secondsTag {
		return t, false
	}
	var nanos uint64
	seconds, at := varint(data, 1)
	if at < len(data) && data[at] == nanosTag {
		nanos, at = varint(data, at+1)
	}
	return value.Time(int64(seconds)*timetext.Second + int64(nanos/1000)), at == len(data) && seconds < 1<<40 && nanos < 1e9
}

func (r *reader) wellKnownScalar(m *Message, c chain) value.Value {
	if m.known == timestamp && c.first == c.last {
		if t, ok := usualTime(r.bytes(c)); ok {
			return t
		}
	}
	defer r.release(r.mark())
	chains := r.scan(m, c, nil)
	part := func(i int) value.Value { return r.scalar(&m.fields[i], chains[i]) }
	switch m.known {
	case timestamp, duration:
		const mostSeconds = 315_576_000_000 // of a Duration, and more than those of any time
		seconds := part(0).Bits
		micros := part(1).Bits / 1000
		if seconds < -mostSeconds || seconds > mostSeconds {
			return value.Null
		} else if m.known == duration {
			return value.Interval(seconds*timetext.Second + micros)
		}
		return value.Time(seconds*timetext.Second + micros)
	case decimal:
		v, ok := r.row.Decimal(r.bytes(chains[0]), int(part(2).Bits))
		if !ok {
			r.fail(r.found[c.last].start(), "a decimal has thousands of digits")
		}
		return v
	case fieldMask:
		var paths []string
		for rest := chains[0]; !rest.empty(); rest = r.after(rest) {
			paths = append(paths, r.scalar(&m.fields[0], chain{rest.first, rest.first}).Text)
		}
		return value.String(strings.Join(paths, ","))
	}
	return part(0)
}

func (r *reader) writeDynamic(m *Message, c chain, depth int) {
	for i, each := range r.scan(m, c, nil) {
		if i > 0 && !each.empty() { // the first field is null
			r.writeOne(&m.fields[i], each, depth)
			return
		}
	}
	r.json = append(r.json, "null"...)
}

// writeAny writes the member @type, and the fields if the schema has that type. Anything else is the member value.
func (r *reader) writeAny(m *Message, c chain, depth int) {
	chains := r.scan(m, c, nil)
	url := r.scalar(&m.fields[0], chains[0])
	r.json = url.AppendJSON(append(r.json, `{"@type":`...))
	inner := m.others.named(url.Text[strings.LastIndexByte(url.Text, '/')+1:])
	if inner != nil && inner.known == ordinary {
		r.writeMembers(inner, chains[1], depth)
		return
	}
	r.json = append(r.json, `,"value":`...)
	if inner == nil {
		r.writeOne(&m.fields[1], chains[1], depth+1)
	} else {
		r.writeMessage(inner, chains[1], depth+1)
	}
	r.json = append(r.json, '}')
}
