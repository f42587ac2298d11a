package avro

import (
	"encoding/base64"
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

// randomType is a schema, with a way to generate values that the library can write under it.
type randomType struct {
	schema   string
	branch   string // the type's name in a union; empty for a union, which cannot be inside another
	generate func() any
}

type generator struct {
	*rand.Rand
	named []randomType // references to the records so far
	names int
}

func (g *generator) long() int64 { return int64(g.Uint64()) >> g.IntN(64) }

func (g *generator) text() string {
	characters := []string{"a", "é", "\"", "\n", "😀"}
	counts := []int{0, 1, 3, 63, 64, 70} // A length takes two bytes from 64 on.
	return strings.Repeat(characters[g.IntN(len(characters))], counts[g.IntN(len(counts))])
}

func (g *generator) name() string {
	g.names++
	return fmt.Sprintf("space%d.T%d", g.IntN(2), g.names)
}

func (g *generator) scalar() randomType {
	name := g.name()
	fixed := `{"type":"fixed","size":2,"name":"` + name + `"}`
	enum := `{"type":"enum","symbols":["A","B"],"name":"` + name + `"}`
	all := []randomType{
		{`"null"`, "null", func() any { return nil }},
		{`"boolean"`, "boolean", func() any { return g.IntN(2) == 0 }},
		{`"int"`, "int", func() any { return int32(g.long()) }},
		{`"long"`, "long", func() any { return g.long() }},
		{`"float"`, "float", func() any { return math.Float32frombits(g.Uint32()) }},
		{`"double"`, "double", func() any { return math.Float64frombits(g.Uint64()) }},
		{`"string"`, "string", func() any { return g.text() }},
		{`"bytes"`, "bytes", func() any { return []byte(g.text()) }},
		{fixed, name, func() any { return []byte{byte(g.Uint32()), 0xff} }},
		{enum, name, func() any { return []string{"A", "B"}[g.IntN(2)] }},
		{logicalOf("long", "timestamp-millis"), "long", func() any { return time.UnixMilli(g.long() >> 19) }},
		{logicalOf("long", "timestamp-nanos"), "long", func() any { return time.Unix(0, g.long()) }},
		{decimalOf(30, 3), "bytes", func() any { return big.NewRat(g.long(), 1000) }},
	}
	return all[g.IntN(len(all))]
}

func (g *generator) anyType(depth int) randomType {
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
		return g.arrayOf(g.anyType(depth - 1))
	}
	return g.mapOf(g.anyType(depth - 1))
}

func (g *generator) arrayOf(item randomType) randomType {
	generate := func() any {
		items := []any{}
		for range g.IntN(4) {
			items = append(items, item.generate())
		}
		return items
	}
	return randomType{schema: arrayOf(item.schema), branch: "array", generate: generate}
}

func (g *generator) mapOf(item randomType) randomType {
	generate := func() any {
		items := map[string]any{}
		for range g.IntN(4) {
			items[fmt.Sprint("f", g.IntN(3))] = item.generate()
		}
		return items
	}
	return randomType{schema: mapOf(item.schema), branch: "map", generate: generate}
}

func (g *generator) record(depth int) randomType {
	name := g.name()
	fields := make([]randomType, g.IntN(7))
	var texts []string
	for i := range fields {
		fields[i] = g.anyType(depth)
		texts = append(texts, fmt.Sprint("f", i), fields[i].schema)
	}

	generate := func() any {
		members := map[string]any{}
		for i, f := range fields {
			members[fmt.Sprint("f", i)] = f.generate()
		}
		return members
	}
	g.named = append(g.named, randomType{schema: strconv.Quote(name), branch: name, generate: generate})
	return randomType{schema: recordOf(name, texts...), branch: name, generate: generate}
}

func (g *generator) union(depth int) randomType {
	var branches []randomType
	var texts []string
	for len(branches) == 0 || g.IntN(3) > 0 {
		namedBefore := len(g.named)
		next := g.anyType(depth)
		isRepeated := slices.ContainsFunc(branches, func(other randomType) bool { return other.branch == next.branch })
		if next.branch == "" || isRepeated {
			g.named = g.named[:namedBefore]
			continue
		}
		branches = append(branches, next)
		texts = append(texts, next.schema)
	}

	generate := func() any {
		if chosen := branches[g.IntN(len(branches))]; chosen.branch != "null" {
			return map[string]any{chosen.branch: chosen.generate()}
		}
		return nil
	}
	return randomType{schema: "[" + strings.Join(texts, ",") + "]", generate: generate}
}

// path returns a path that usually leads to a part of the value.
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

// canonical converts what the library decodes to the form that formattest.ParseJSON gives.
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
	case int32, int64, float32, float64, *big.Rat:
		return formattest.ExactNumber(fmt.Sprint(v))
	}
	return v
}

func hasType(v value.Value, t *format.Type) bool {
	return t == nil || v.IsNull() || v.Kind == t.Kind
}

// checkPaths checks a few random paths of a datum against its tree, and returns how many led to a value.
func (g *generator) checkPaths(t *testing.T, s *Schema, data []byte, tree any) (found int) {
	t.Helper()
	paths := []string{g.path(tree), g.path(tree), g.path(tree), "*"}
	paths = paths[g.IntN(3):]
	paths = paths[:1+g.IntN(2)]
	row, rejection := formattest.Decode(codec.Decoder(s, paths...), data)
	if row == nil {
		t.Fatal(rejection)
	}

	for i, f := range formattest.Fields(paths...) {
		got := formattest.ParseJSON(t, row[i].AppendJSON(nil))
		want := formattest.Follow(tree, f.Path)
		wantType := s.Type().At(f.Path...)
		if !reflect.DeepEqual(got, want) || !hasType(row[i], wantType) {
			t.Fatalf("%s is %#v, want %#v of the type %s", paths[i], row[i], want, formattest.Spell(wantType))
		}
		if want != nil {
			found++
		}
	}
	return found
}

func TestReaderAgreesWithTheLibrary(t *testing.T) {
	found := 0
	for seed := range uint64(300) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			g := &generator{Rand: rand.New(rand.NewPCG(seed, 0))}
			root := g.record(3)
			ours := mustParse(t, root.schema)
			theirs := avro.MustParse(root.schema)
			for range 8 {
				data, err := theirs.AppendEncode([]byte{}, root.generate())
				if err != nil {
					t.Fatal(err)
				}
				var decoded any
				if _, err := theirs.Decode(data, &decoded); err != nil {
					t.Fatal(err)
				}
				found += g.checkPaths(t, ours, data, canonical(decoded))
			}
		})
	}
	if found < 1500 {
		t.Errorf("only %d paths led to a value", found)
	}
}
