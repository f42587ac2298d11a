package avro

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"reflect"
	"testing"
	"time"

	"github.com/twmb/avro"

	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/format/formattest"
)

// resultType has names whose paths collide, such as a.b and a_b.
func (g *generator) resultType(depth int) *format.Type {
	t := format.ObjectOf()
	for _, name := range []string{"a", "b", "a_b", "a_b1", "_id", "record"} {
		part := format.TypeOf(value.Kind(g.IntN(int(value.KindJSON))))
		if depth > 0 && g.IntN(3) == 0 {
			part = g.resultType(depth - 1)
		}
		for g.IntN(4) == 0 {
			part = format.ArrayOf(part)
		}
		if g.IntN(3) > 0 {
			t.Members = append(t.Members, formattest.Member(name, part))
		}
	}
	return t
}

func (g *generator) result(t *format.Type, nullable bool) any {
	switch {
	case t.Kind == value.KindNull || nullable && g.IntN(5) == 0:
		return nil
	case t.IsObject():
		members := map[string]any{}
		for _, m := range t.Members {
			members[m.Name] = g.result(m.Type, true)
		}
		return members
	case t.Kind == value.KindJSON:
		elements := []any{}
		for range g.IntN(4) {
			elements = append(elements, g.result(t.Element, true))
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

func readBack(t *testing.T, e Encoder, object string) any {
	t.Helper()
	schema, err := avro.Parse(e.Schema())
	if err != nil {
		t.Fatalf("%s: %v", e.Schema(), err)
	}
	data, err := formattest.Encode(e, object)
	if err != nil || data == nil {
		t.Fatalf("%s gave %v, %v", object, data, err)
	}
	var decoded any
	if rest, err := schema.Decode(data, &decoded); err != nil || len(rest) > 0 {
		t.Fatalf("%s left %q, with %v", object, rest, err)
	}
	return canonical(decoded)
}

func TestTheLibraryReadsWhatIsEncoded(t *testing.T) {
	for seed := range uint64(200) {
		g := &generator{Rand: rand.New(rand.NewPCG(seed, 1))}
		e := Encoder{Name: "Result", Type: g.resultType(3)}
		object, err := json.Marshal(g.result(e.Type, false))
		if err != nil {
			t.Fatal(err)
		}
		if got := readBack(t, e, string(object)); !reflect.DeepEqual(got, formattest.ParseJSON(t, object)) {
			t.Fatalf("seed %d: %s came back as %v", seed, object, got)
		}
	}
}

var resultEncoder = Encoder{Name: "Result", Type: formattest.ResultType}

func TestTheSchemaAsRegistered(t *testing.T) {
	const want = `{"type":"record","name":"sessionizer.Key","fields":[` +
		`{"name":"a","type":["null",{"type":"array","items":["null",` +
		`{"type":"record","name":"sessionizer.Key_a","fields":[` +
		`{"name":"t","type":["null",{"type":"long","logicalType":"timestamp-micros"}],"default":null}]}` +
		`]}],"default":null}]}`
	item := format.ObjectOf(formattest.Member("t", format.TypeOf(value.KindTime)))
	e := Encoder{Name: "Key", Type: format.ObjectOf(formattest.Member("a", format.ArrayOf(item)))}
	if got := e.Schema(); got != want {
		t.Errorf("got %s", got)
	}
}

func TestValuesAreConvertedToTheirMembersType(t *testing.T) {
	for _, c := range []struct{ member, text, want string }{
		{"n", `3.0`, `3`},
		{"n", `1e3`, `1000`},
		{"x", `3`, `3`},
		{"s", `42`, `"42"`},
		{"s", `{"a":[1]}`, `"{\"a\":[1]}"`},
		{"s", `"a\udead"`, `"a\ufffd"`},
		{"window", `{"end":"2024-01-01T01:00:00+01:00"}`, `{"start":null,"end":"2024-01-01T00:00:00Z"}`},
	} {
		tree := readBack(t, resultEncoder, fmt.Sprintf(`{%q:%s}`, c.member, c.text))
		got := formattest.Follow(tree, format.Path{{Name: c.member}})
		if !reflect.DeepEqual(got, formattest.ParseJSON(t, []byte(c.want))) {
			t.Errorf("%s came back as %v, want %s", c.text, got, c.want)
		}
	}
}

func TestAValueOfAnotherTypeIsAnError(t *testing.T) {
	formattest.ExpectMismatches(t, resultEncoder)
}

func TestColumnsAreEncodedAsTheirJSONIs(t *testing.T) {
	formattest.ExpectSameAsFromJSON(t, Encoder{Name: "Result", Type: formattest.RandomResultType()})
}

func BenchmarkEncode(b *testing.B) {
	formattest.BenchmarkEncoder(b, Encoder{Name: "Result", Type: formattest.RandomResultType()})
}
