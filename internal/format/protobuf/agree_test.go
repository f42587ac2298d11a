package protobuf

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/format/decode"
	"github.com/sessionizer/sessionizer/internal/format/formattest"
)

type generator struct{ *rand.Rand }

func newGenerator(seed uint64) generator { return generator{rand.New(rand.NewPCG(seed, 0))} }

func (g generator) long() int64 { return int64(g.Uint64()) >> g.IntN(64) }

func (g generator) text() string {
	characters := []string{"a", "é", "\"", "\n", "😀"}
	counts := []int{0, 1, 3, 127, 128} // A length takes two bytes from 128 on.
	return strings.Repeat(characters[g.IntN(len(characters))], counts[g.IntN(len(counts))])
}

func (g generator) oneOf(words string) string {
	all := strings.Fields(words)
	return all[g.IntN(len(all))]
}

const keyTypes = "int32 int64 uint32 uint64 sint32 sint64 fixed32 fixed64 sfixed32 sfixed64 " +
	"bool string string string"

// file returns a schema with the messages M, N and O, each of which may hold any of the three.
func (g generator) file() string {
	delimited := editions + "option features.message_encoding = DELIMITED;"
	syntax := []string{proto2, proto3, editions, delimited}[g.IntN(4)]
	source := syntax + `import "google/protobuf/timestamp.proto"; enum E { A = 0; B = 1; C = -3; }`
	optional := map[string]string{proto2: "optional ", proto3: "optional "}[syntax]
	for _, name := range []string{"M", "N", "O"} {
		number := 0
		field := func(label string) string {
			number += []int{1, 1, 1, 20, 300}[g.IntN(5)]
			t := g.oneOf(keyTypes + " float double bytes E E M N N O O google.protobuf.Timestamp")
			if strings.HasPrefix(label, "map") {
				t += ">"
			}
			return fmt.Sprintf("%s%s f%d = %[3]d; ", label, t, number)
		}
		source += "\nmessage " + name + " { "
		for i := range 3 + g.IntN(6) {
			switch choice := g.IntN(6); {
			case choice == 0:
				source += field("repeated ")
			case choice == 1:
				source += field("map<" + g.oneOf(keyTypes) + ", ")
			case choice == 2:
				source += fmt.Sprintf("oneof o%d { %s%s} ", i, field(""), field(""))
			case choice == 3 || syntax == proto2:
				source += field(optional)
			default:
				source += field("")
			}
		}
		source += "}"
	}
	return source
}

const timestampName = "google.protobuf.Timestamp"

func (g generator) value(f protoreflect.FieldDescriptor, depth int) protoreflect.Value {
	switch {
	case f.Message() != nil:
		return protoreflect.ValueOf(g.message(f.Message(), depth-1))
	case f.Enum() != nil:
		return protoreflect.ValueOf(f.Enum().Values().Get(g.IntN(3)).Number())
	}
	n := g.long()
	return protoreflect.ValueOf(map[string]any{
		"bool":     n > 0,
		"int32":    int32(n),
		"sint32":   int32(n),
		"sfixed32": int32(n),
		"int64":    n,
		"sint64":   n,
		"sfixed64": n,
		"uint32":   uint32(n),
		"fixed32":  uint32(n),
		"uint64":   uint64(n),
		"fixed64":  uint64(n),
		"float":    math.Float32frombits(g.Uint32()),
		"double":   g.NormFloat64(),
		"string":   g.text(),
		"bytes":    []byte(g.text()),
	}[f.Kind().String()])
}

func (g generator) message(d protoreflect.MessageDescriptor, depth int) *dynamicpb.Message {
	m := dynamicpb.NewMessage(d)
	if d.FullName() == timestampName {
		m.Set(d.Fields().Get(0), protoreflect.ValueOf(g.long()>>28))
		m.Set(d.Fields().Get(1), protoreflect.ValueOf(g.Int32N(1e9)))
		return m
	}
	for i := range d.Fields().Len() {
		if depth <= 0 || g.IntN(3) == 0 {
			continue
		}
		switch f := d.Fields().Get(i); {
		case f.IsMap():
			for range g.IntN(3) {
				m.Mutable(f).Map().Set(g.value(f.MapKey(), depth).MapKey(), g.value(f.MapValue(), depth))
			}
		case f.IsList():
			for range g.IntN(4) {
				m.Mutable(f).List().Append(g.value(f, depth))
			}
		default:
			m.Set(f, g.value(f, depth))
		}
	}
	return m
}

// record returns one message, or several in a row, which a reader must merge.
func (g generator) record(t testing.TB, d protoreflect.MessageDescriptor) []byte {
	t.Helper()
	data := []byte{}
	for range 1 + g.IntN(3) {
		var err error
		data, err = (proto.MarshalOptions{Deterministic: true}).MarshalAppend(data, g.message(d, 3))
		if err != nil {
			t.Fatal(err)
		}
	}
	return data
}

// path returns a path that usually leads to a part of the value.
func (g generator) path(v any) (path format.Path) {
	for len(path) == 0 || g.IntN(5) > 0 {
		switch within := v.(type) {
		case map[string]any:
			name := append(slices.Sorted(maps.Keys(within)), "absent")[g.IntN(len(within)+1)]
			path = append(path, format.Step{Name: name})
			v = within[name]
		case []any:
			index := g.IntN(len(within) + 1)
			path = append(path, format.Step{Index: index, IsIndex: true})
			v = append(within, nil)[index]
		default:
			return path
		}
	}
	return path
}

// treeOf is what a query should see of a message, in the form that formattest.ParseJSON gives.
func treeOf(m protoreflect.Message) any {
	fields := m.Descriptor().Fields()
	if m.Descriptor().FullName() == timestampName {
		instant := time.Unix(m.Get(fields.Get(0)).Int(), m.Get(fields.Get(1)).Int())
		return instant.UTC().Truncate(time.Microsecond).Format(time.RFC3339Nano)
	}
	members := map[string]any{}
	for i := range fields.Len() {
		f := fields.Get(i)
		members[string(f.Name())] = nil
		if m.Has(f) || !f.HasPresence() {
			members[string(f.Name())] = treeOfField(f, m.Get(f))
		}
	}
	return members
}

func treeOfField(f protoreflect.FieldDescriptor, v protoreflect.Value) any {
	switch v := v.Interface().(type) {
	case protoreflect.Message:
		return treeOf(v)
	case protoreflect.List:
		elements := []any{}
		for i := range v.Len() {
			elements = append(elements, treeOfField(f, v.Get(i)))
		}
		return elements
	case protoreflect.Map:
		members := map[string]any{}
		for key, item := range v.Range {
			members[key.String()] = treeOfField(f.MapValue(), item)
		}
		return members
	case protoreflect.EnumNumber:
		if symbol := f.Enum().Values().ByNumber(v); symbol != nil {
			return string(symbol.Name())
		}
		return json.Number(strconv.Itoa(int(v)))
	case []byte:
		return base64.StdEncoding.EncodeToString(v)
	case string, bool:
		return v
	default:
		return formattest.ExactNumber(fmt.Sprint(v))
	}
}

// checkPaths checks three random paths of a record against its tree, and returns how many led to a value.
func (g generator) checkPaths(t *testing.T, m *Message, data []byte, tree any) (found int) {
	t.Helper()
	fields := []format.Field{{Path: g.path(tree)}, {Path: g.path(tree)}, {Path: g.path(tree)}}
	if g.IntN(2) == 1 {
		fields = append(fields[1:], format.Field{Part: format.FromRecord})
	}
	in := format.Input{Value: format.Encoding{Format: format.Protobuf, Schema: m}}
	row, rejection := formattest.Decode(decode.NewDecoder(in, fields), data)
	if row == nil {
		t.Fatalf("%q gave %v", data, rejection)
	}

	for i, f := range fields {
		got := row[i].AppendJSON(nil)
		want := formattest.Follow(tree, f.Path)
		if !reflect.DeepEqual(formattest.ParseJSON(t, got), want) {
			t.Fatalf("in %q, %s is %s, want %v", data, f, got, want)
		}
		if want != nil {
			found++
		}
	}
	return found
}

func TestReaderAgreesWithDynamicpb(t *testing.T) {
	found := 0
	for seed := range uint64(80) {
		g := newGenerator(seed)
		source := g.file()
		theirs := compile(t, source).Messages().Get(0)
		if seed%4 == 0 {
			source = inBase64(t, source)
		}
		ours := messageM(t, source)
		for range 10 {
			data := g.record(t, theirs)
			decoded := dynamicpb.NewMessage(theirs)
			if err := proto.Unmarshal(data, decoded); err != nil {
				t.Fatal(err)
			}
			found += g.checkPaths(t, ours, data, treeOf(decoded))
		}
	}
	if found < 1200 {
		t.Errorf("only %d paths led to a value", found)
	}
}
