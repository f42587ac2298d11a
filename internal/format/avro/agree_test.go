package avro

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

	"github.com/twmb/avro"

	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/format/formattest"
)

// shape is a schema, with a way to make values that the library can write under it.
type shape struct {
	schema, branch string
	make           func() any
}

type generator struct {
	*rand.Rand
	named []shape // references to the records so far
	names int
}

func (g *generator) long() int64 { return int64(g.Uint64()) >> g.IntN(64) }

func (g *generator) text() string {
	return strings.Repeat([]string{"a", "é", "\"", "\n", "😀"}[g.IntN(5)], []int{0, 1, 3, 63, 64, 70}[g.IntN(6)])
}

func (g *generator) name() string {
	g.names++
	return fmt.Sprintf("space%d.T%d", g.IntN(2), g.names)
}

func (g *generator) scalar() shape {
	name := g.name()
	all := []shape{
		{`"null"`, "null", func() any { return nil }},
		{`"boolean"`, "boolean", func() any { return g.IntN(2) == 0 }},
		{`"int"`, "int", func() any { return int32(g.long()) }},
		{`"long"`, "long", func() any { return g.long() }},
		{`"float"`, "float", func() any { return math.Float32frombits(g.Uint32()) }},
		{`"double"`, "double", func() any { return math.Float64frombits(g.Uint64()) }},
		{`"string"`, "string", func() any { return g.text() }},
		{`"bytes"`, "bytes", func() any { return []byte(g.text()) }},
		{`{"type":"fixed","size":2,"name":"` + name + `"}`, name, func() any { return []byte{byte(g.Uint32()), 0xff} }},
		{`{"type":"enum","symbols":["A","B"],"name":"` + name + `"}`, name, func() any { return []string{"A", "B"}[g.IntN(2)] }},
		{logicalOf("long", "timestamp-millis"), "long", func() any { return time.UnixMilli(g.long() >> 19) }},
		{logicalOf("long", "timestamp-nanos"), "long", func() any { return time.Unix(0, g.long()) }},
		{decimalOf(30, 3), "bytes", func() any { return big.NewRat(g.long(), 1000) }},
	}
	return all[g.IntN(len(all))]
}

func (g *generator) shape(depth int) shape {
	switch choice := g.IntN(10); {
	case depth == 0 || choice < 4:
		return g.scalar()
	case choice == 4 && len(g.named) > 0:
		return g.named[g.IntN(len(g.named))]
	case choice <= 5:
		return g.record(depth - 1)
	case choice <= 7:
		return g.union(depth - 1)
	case choice == 8:
		item := g.shape(depth - 1)
		return shape{schema: arrayOf(item.schema), branch: "array", make: func() any {
			items := []any{}
			for range g.IntN(4) {
				items = append(items, item.make())
			}
			return items
		}}
	}
	item := g.shape(depth - 1)
	return shape{schema: mapOf(item.schema), branch: "map", make: func() any {
		items := map[string]any{}
		for range g.IntN(4) {
			items[fmt.Sprint("f", g.IntN(3))] = item.make()
		}
		return items
	}}
}

func (g *generator) record(depth int) shape {
	name := g.name()
	fields := make([]shape, g.IntN(7))
	texts := []string{}
	for i := range fields {
		fields[i] = g.shape(depth)
		texts = append(texts, fmt.Sprint("f", i), fields[i].schema)
	}
	s := shape{schema: strconv.Quote(name), branch: name, make: func() any {
		record := map[string]any{}
		for i, f := range fields {
			record[fmt.Sprint("f", i)] = f.make()
		}
		return record
	}}
	g.named, s.schema = append(g.named, s), recordOf(name, texts...)
	return s
}

func (g *generator) union(depth int) shape {
	var branches []shape
	var texts []string
	for len(branches) == 0 || g.IntN(3) > 0 {
		named := len(g.named)
		if s := g.shape(depth); s.branch == "" || slices.ContainsFunc(branches, func(other shape) bool { return other.branch == s.branch }) {
			g.named = g.named[:named]
		} else {
			branches = append(branches, s)
			texts = append(texts, s.schema)
		}
	}
	return shape{schema: "[" + strings.Join(texts, ",") + "]", branch: "", make: func() any {
		if s := branches[g.IntN(len(branches))]; s.branch != "null" {
			return map[string]any{s.branch: s.make()}
		}
		return nil
	}}
}

// path mostly leads to a part of the value.
func (g *generator) path(v any) string {
	steps := []string{}
	for len(steps) == 0 || g.IntN(4) > 0 {
		switch within := v.(type) {
		case map[string]any:
			name := fmt.Sprint("f", g.IntN(len(within)+1))
			steps = append(steps, name)
			v = within[name]
		case []any:
			index := g.IntN(len(within) + 1)
			steps = append(steps, strconv.Itoa(index))
			v = append(within, nil)[index]
		default:
			return strings.Join(steps, ".")
		}
	}
	return strings.Join(steps, ".")
}

// exactly is a number as a fraction in its lowest terms, or nil if JSON cannot have it.
func exactly(text string) any {
	if n, ok := new(big.Rat).SetString(text); ok {
		return json.Number(n.RatString())
	}
	return nil
}

// canonical brings what the library decodes, and what encoding/json does, to one form.
func canonical(v any) any {
	switch v := v.(type) {
	case map[string]any:
		members := maps.Clone(v)
		for name, member := range v {
			members[name] = canonical(member)
		}
		return members
	case []any:
		elements := []any{}
		for _, element := range v {
			elements = append(elements, canonical(element))
		}
		return elements
	case []byte:
		return base64.StdEncoding.EncodeToString(v)
	case time.Time:
		return v.UTC().Truncate(time.Microsecond).Format(time.RFC3339Nano)
	case int32, int64, float32, float64, json.Number, *big.Rat:
		return exactly(fmt.Sprint(v))
	}
	return v
}

func parseJSON(t *testing.T, text []byte) (v any) {
	t.Helper()
	decoder := json.NewDecoder(strings.NewReader(string(text)))
	decoder.UseNumber()
	if err := decoder.Decode(&v); err != nil {
		t.Fatalf("%q: %v", text, err)
	}
	return canonical(v)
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

func hasType(v value.Value, t *format.Type) bool {
	return t == nil || v.IsNull() || v.Kind == t.Kind
}

func TestReaderAgreesWithTheLibrary(t *testing.T) {
	found := 0
	for seed := range uint64(300) {
		g := &generator{Rand: rand.New(rand.NewPCG(seed, 0))}
		root := g.record(3)
		ours := mustParse(t, root.schema)
		theirs := avro.MustParse(root.schema)
		for range 8 {
			var decoded any
			data, err := theirs.AppendEncode([]byte{}, root.make())
			if err == nil {
				_, err = theirs.Decode(data, &decoded)
			}
			if err != nil {
				t.Fatalf("seed %d: %v", seed, err)
			}
			whole := canonical(decoded)
			paths := []string{g.path(whole), g.path(whole), g.path(whole), "*"}[g.IntN(3):][:1+g.IntN(2)]
			row, why := formattest.Decode(codec.Decoder(ours, paths...), data)
			if row == nil {
				t.Fatalf("seed %d: %v", seed, why)
			}
			for i, f := range formattest.Fields(paths...) {
				if got, want := parseJSON(t, row[i].AppendJSON(nil)), follow(whole, f.Path); !reflect.DeepEqual(got, want) || !hasType(row[i], ours.Type().At(f.Path...)) {
					t.Fatalf("seed %d: %s is %#v, want %#v of the type %s", seed, paths[i], row[i], want, formattest.Spell(ours.Type().At(f.Path...)))
				} else if want != nil {
					found++
				}
			}
		}
	}
	if found < 1500 {
		t.Errorf("only %d paths led to a value", found)
	}
}
