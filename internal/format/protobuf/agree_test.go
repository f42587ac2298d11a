package protobuf

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"math/big"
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
	return strings.Repeat([]string{"a", "é", "\"", "\n", "😀"}[g.IntN(5)], []int{0, 1, 3, 127, 128}[g.IntN(5)])
}

func (g generator) oneOf(words string) string {
	all := strings.Fields(words)
	return all[g.IntN(len(all))]
}

const keyTypes = "int32 int64 uint32 uint64 sint32 sint64 fixed32 fixed64 sfixed32 sfixed64 bool string string string"

// file has the messages M, N and O, which may each hold any of them.
func (g generator) file() string {
	syntax := []string{proto2, proto3, editions, editions + "option features.message_encoding = DELIMITED;"}[g.IntN(4)]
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
		"bool": n > 0, "int32": int32(n), "sint32": int32(n), "sfixed32": int32(n), "int64": n, "sint64": n, "sfixed64": n,
		"uint32": uint32(n), "fixed32": uint32(n), "uint64": uint64(n), "fixed64": uint64(n),
		"float": math.Float32frombits(g.Uint32()), "double": g.NormFloat64(), "string": g.text(), "bytes": []byte(g.text()),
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
		switch f := d.Fields().Get(i); {
		case depth <= 0 || g.IntN(3) == 0:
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

// record is one message or several in a row, which merge.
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

// path mostly leads to a part of the value.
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

// exactly is a number as a fraction in its lowest terms, or nil if JSON cannot have it.
func exactly(text string) any {
	if n, ok := new(big.Rat).SetString(text); ok {
		return json.Number(n.RatString())
	}
	return nil
}

// treeOf is what a query should see of a message, in the form that parseJSON gives.
func treeOf(m protoreflect.Message) any {
	fields := m.Descriptor().Fields()
	if m.Descriptor().FullName() == timestampName {
		return time.Unix(m.Get(fields.Get(0)).Int(), m.Get(fields.Get(1)).Int()).UTC().Truncate(time.Microsecond).Format(time.RFC3339Nano)
	}
	members := map[string]any{}
	for i := range fields.Len() {
		f := fields.Get(i)
		members[string(f.Name())] = nil
		if m.Has(f) || !f.HasPresence() {
			members[string(f.Name())] = partOf(f, m.Get(f))
		}
	}
	return members
}

func partOf(f protoreflect.FieldDescriptor, v protoreflect.Value) any {
	switch v := v.Interface().(type) {
	case protoreflect.Message:
		return treeOf(v)
	case protoreflect.List:
		elements := []any{}
		for i := range v.Len() {
			elements = append(elements, partOf(f, v.Get(i)))
		}
		return elements
	case protoreflect.Map:
		members := map[string]any{}
		for key, item := range v.Range {
			members[key.String()] = partOf(f.MapValue(), item)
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
		return exactly(fmt.Sprint(v))
	}
}

func parseJSON(t *testing.T, text []byte) (v any) {
	t.Helper()
	decoder := json.NewDecoder(strings.NewReader(string(text)))
	decoder.UseNumber()
	if err := decoder.Decode(&v); err != nil || !json.Valid(text) {
		t.Fatalf("%q is not JSON: %v", text, err)
	}
	return withExactNumbers(v)
}

func withExactNumbers(v any) any {
	switch v := v.(type) {
	case map[string]any:
		for name, member := range v {
			v[name] = withExactNumbers(member)
		}
	case []any:
		for i, element := range v {
			v[i] = withExactNumbers(element)
		}
	case json.Number:
		return exactly(string(v))
	}
	return v
}

func follow(v any, path format.Path) any {
	for _, step := range path {
		if elements, _ := v.([]any); step.IsIndex && step.Index < len(elements) {
			v = elements[step.Index]
		} else if members, _ := v.(map[string]any); !step.IsIndex {
			v = members[step.Name]
		} else {
			return nil
		}
	}
	return v
}

// agree checks some paths against the whole value, and returns how many led to anything.
func (g generator) agree(t *testing.T, m *Message, data []byte, whole any) (found int) {
	t.Helper()
	fields := []format.Field{{Path: g.path(whole)}, {Path: g.path(whole)}, {Path: g.path(whole)}, {Source: format.FromRecord}}[g.IntN(2):][:3]
	row, why := formattest.Decode(decode.NewDecoder(format.Input{Value: format.Encoding{Format: format.Protobuf, Schema: m}}, fields), data)
	if row == nil {
		t.Fatalf("%q gave %v", data, why)
	}
	for i, f := range fields {
		if got, want := row[i].AppendJSON(nil), follow(whole, f.Path); !reflect.DeepEqual(parseJSON(t, got), want) {
			t.Fatalf("in %q, %s is %s, want %v", data, f, got, want)
		} else if want != nil {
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
			found += g.agree(t, ours, data, treeOf(decoded))
		}
	}
	if found < 1200 {
		t.Errorf("only %d paths led to a value", found)
	}
}
