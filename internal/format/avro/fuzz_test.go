package avro

import (
	"encoding/json"
	"math/rand/v2"
	"reflect"
	"testing"

	"github.com/twmb/avro"

	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/format/formattest"
)

// checkConsistency checks that a record which can be read whole gives valid JSON, and the same values in part.
func checkConsistency(t *testing.T, s *Schema, data []byte, paths ...string) {
	t.Helper()
	parts, partsRejection := formattest.Decode(codec.Decoder(s, paths...), data)
	whole, rejection := formattest.Decode(codec.Decoder(s, "*"), data)
	if whole == nil {
		if rejection.Reason == "" {
			t.Fatalf("%q was skipped", data)
		}
		return
	}
	if parts == nil || !format.IsObject(whole[0]) || !json.Valid([]byte(whole[0].Text)) {
		t.Fatalf("%q is %s whole, and in part gave %v", data, whole[0].Text, partsRejection)
	}
	tree := formattest.ParseJSON(t, []byte(whole[0].Text))
	for i, f := range formattest.Fields(paths...) {
		got := parts[i].AppendJSON(nil)
		if !reflect.DeepEqual(formattest.ParseJSON(t, got), formattest.Follow(tree, f.Path)) {
			t.Fatalf("%s is %s in %s", paths[i], got, whole[0].Text)
		}
	}
}

// The seed chooses the schema and the paths.
func FuzzRead(f *testing.F) {
	choose := func(seed uint8) (*generator, randomType) {
		g := &generator{Rand: rand.New(rand.NewPCG(uint64(seed), 2))}
		return g, g.record(3)
	}
	for seed := range uint8(64) {
		_, root := choose(seed)
		data, err := avro.MustParse(root.schema).Encode(root.generate())
		if err != nil {
			f.Fatal(err)
		}
		f.Add(seed, data)
	}
	f.Fuzz(func(t *testing.T, seed uint8, data []byte) {
		g, root := choose(seed)
		sample := root.generate()
		checkConsistency(t, mustParse(t, root.schema), datum(data), g.path(sample), g.path(sample), "f1.f0", "f2.0")
	})
}

func FuzzParse(f *testing.F) {
	for _, c := range valueCases {
		f.Add(c.schema, c.data)
	}
	f.Add(debezium, debeziumInsert)
	f.Add("/* a list */"+linkedList, datum(1, 1, 2, 0))
	f.Add(doubling(3), datum())
	f.Fuzz(func(t *testing.T, text string, data []byte) {
		s, err := Parse(text)
		if err != nil {
			return
		}
		if known := s.Type(); known.IsObject() && len(known.Members) > 0 && known.Members[0].Name == "" {
			t.Fatalf("%s has a member with no name", text)
		}
		checkConsistency(t, s, datum(data), "value", "value.0", "next.n", "after.total")
	})
}

func FuzzContainer(f *testing.F) {
	for _, file := range sampleFiles(f) {
		f.Add(file)
	}
	f.Add(datum(headerOf(linkedList, "null"), blockOf(2, datum(1, 0, 2, 1, 3, 0))))
	f.Fuzz(func(t *testing.T, file []byte) {
		var c cursor
		_ = eachRecord(file, func(s *Schema, record []byte) {
			c.reset(record)
			c.budget = len(file) << 20 // The records of a block share one budget.
			c.skip(s.root, 0)
			if record == nil || c.fault != nil || c.at != len(record) {
				t.Fatalf("%q is not one record: %v", record, c.fault)
			}
		})
	})
}
