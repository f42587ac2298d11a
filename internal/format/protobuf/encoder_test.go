package protobuf

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/format/formattest"
)

// resultType has names that a schema might trip over.
func (g generator) resultType(depth int) *format.Type {
	t := format.ObjectOf()
	for _, name := range []string{"a", "Of_a", "id", "_id", "message", "optional", "google"} {
		part := format.TypeOf(value.Kind(g.IntN(int(value.KindJSON))))
		if depth > 0 && g.IntN(3) == 0 {
			part = g.resultType(depth - 1)
		}
		if g.IntN(4) == 0 && part.Kind != value.KindNull {
			part = format.ArrayOf(part)
		}
		if g.IntN(3) > 0 {
			t.Members = append(t.Members, formattest.Member(name, part))
		}
	}
	return t
}

func (g generator) result(t *format.Type, nullable bool) any {
	switch {
	case t.Kind == value.KindNull || nullable && g.IntN(5) == 0:
		return nil
	case t.IsObject():
		members := map[string]any{}
		for _, m := range t.Members {
			members[m.Name] = g.result(m.Type, !isArray(m.Type))
		}
		return members
	case t.Kind == value.KindJSON:
		elements := []any{}
		for range g.IntN(4) {
			elements = append(elements, g.result(t.Element, false))
		}
		return elements
	}
	return map[value.Kind]any{
		value.KindBool:     g.IntN(2) == 0,
		value.KindInt:      g.long(),
		value.KindFloat:    g.NormFloat64(),
		value.KindInterval: float64(g.IntN(99)),
		value.KindString:   g.text(),
		value.KindTime:     time.UnixMicro(g.long() >> 9).UTC(),
	}[t.Kind]
}

func mustEncoder(t *testing.T, resultType *format.Type, fixed ...string) *Encoder {
	t.Helper()
	e, err := NewEncoder("Result", resultType, fixed...)
	if err != nil {
		t.Fatalf("%s: %v", formattest.Spell(resultType), err)
	}
	return e
}

func readBack(t *testing.T, e *Encoder, object string) any {
	t.Helper()
	data, err := formattest.Encode(e, object)
	if err != nil || data == nil {
		t.Fatalf("%s gave %v, %v", object, data, err)
	}
	decoded := dynamicpb.NewMessage(compile(t, e.Schema()).Messages().Get(0))
	if err := proto.Unmarshal(data, decoded); err != nil || len(decoded.GetUnknown()) > 0 {
		t.Fatalf("%s left %q, with %v", object, decoded.GetUnknown(), err)
	}
	return treeOf(decoded)
}

func TestDynamicpbReadsWhatIsEncoded(t *testing.T) {
	for seed := range uint64(100) {
		g := newGenerator(seed)
		resultType := g.resultType(3)
		object, err := json.Marshal(g.result(resultType, false))
		if err != nil {
			t.Fatal(err)
		}
		got := readBack(t, mustEncoder(t, resultType, "_id", "unused"), string(object))
		if !reflect.DeepEqual(got, formattest.ParseJSON(t, object)) {
			t.Fatalf("seed %d: %s came back as %v", seed, object, got)
		}
	}
}

func TestTheSchemaAsRegistered(t *testing.T) {
	const want = `syntax = "proto3";
package sessionizer;

import "google/protobuf/timestamp.proto";

message Result {
  optional int64 n = 3;
  optional double x = 4;
  optional bool ok = 5;
  optional string s = 6;
  message Of_window {
    .google.protobuf.Timestamp start = 1;
    .google.protobuf.Timestamp end = 2;
  }
  Of_window window = 2;
  repeated int64 ns = 7;
}
`
	if got := mustEncoder(t, formattest.ResultType, "_id", "window").Schema(); got != want {
		t.Errorf("got %s", got)
	}
}

func TestValuesAreConvertedToTheirMembersType(t *testing.T) {
	for object, want := range map[string]string{
		`{"ns":null}`:                 `{"n":null,"x":null,"ok":null,"s":null,"window":null,"ns":[]}`,
		`{"s":{"a":1},"x":3,"n":1e3}`: `{"n":1000,"x":3,"ok":null,"s":"{\"a\":1}","window":null,"ns":[]}`,
		`{"s":"a\udead","window":{}}`: `{"n":null,"x":null,"ok":null,"s":"a\ufffd",` +
			`"window":{"start":null,"end":null},"ns":[]}`,
	} {
		got := readBack(t, mustEncoder(t, formattest.ResultType), object)
		if !reflect.DeepEqual(got, formattest.ParseJSON(t, []byte(want))) {
			t.Errorf("%s came back as %v, want %s", object, got, want)
		}
	}
}

func TestTypesThatProtobufLacksAreRefused(t *testing.T) {
	text := format.TypeOf(value.KindString)
	member := formattest.Member
	for want, object := range map[string]*format.Type{
		"a is an array of arrays":          format.ObjectOf(member("a", format.ArrayOf(format.ArrayOf(text)))),
		`"b-c" is no name for a field`:     format.ObjectOf(member("a", format.ObjectOf(member("b-c", text)))),
		"user_id and userId have one name": format.ObjectOf(member("user_id", text), member("userId", text)),
	} {
		if _, err := NewEncoder("Result", object); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", formattest.Spell(object), err, want)
		}
	}
}

func TestAValueOfAnotherTypeIsAnError(t *testing.T) {
	e := mustEncoder(t, formattest.ResultType)
	formattest.ExpectMismatches(t, e)

	const want = "in ns, an element is null, which Protobuf does not allow"
	if _, err := formattest.Encode(e, `{"ns":[1,null]}`); err == nil || err.Error() != want {
		t.Errorf("a null element gave %v, want %s", err, want)
	}
}

func TestColumnsAreEncodedAsTheirJSONIs(t *testing.T) {
	e, err := NewEncoder("Result", formattest.RandomResultType())
	if err != nil {
		t.Fatal(err)
	}
	formattest.ExpectSameAsFromJSON(t, e)
}
