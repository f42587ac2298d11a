package protobuf

import (
	"encoding/base64"
	"testing"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/format/formattest"
)

// checkConsistency checks that a record is never skipped, and that one which can be read whole gives an object and
// the same values in part.
func checkConsistency(t *testing.T, g generator, m *Message, data []byte) {
	t.Helper()
	data = append([]byte{}, data...) // Nil would be a tombstone.
	read := func(paths ...string) []value.Value {
		row, rejection := formattest.Decode(codec.Decoder(m, paths...), data)
		if row == nil && rejection.Reason == "" {
			t.Fatalf("%q was skipped", data)
		}
		return row
	}

	read("x.0", "x.k", "x.a", "f1.0", "f2.f1", "f3.a")
	whole := read("*")
	if whole == nil {
		return
	}
	if !format.IsObject(whole[0]) {
		t.Fatalf("%q is %v", data, whole[0])
	}
	g.checkPaths(t, m, data, formattest.ParseJSON(t, []byte(whole[0].Text)))
}

// The first argument chooses a random schema, or the schema of one of the valueCases.
func FuzzRead(f *testing.F) {
	var messages []*Message
	for seed := range uint64(16) {
		g := newGenerator(seed)
		source := g.file()
		f.Add(uint8(len(messages)), g.record(f, compile(f, source).Messages().Get(0)))
		messages = append(messages, messageM(f, source))
	}
	indexes := map[string]int{}
	for _, c := range valueCases {
		if indexes[c.declaration] == 0 {
			indexes[c.declaration] = len(messages)
			messages = append(messages, messageM(f, withField(c.declaration)))
		}
		f.Add(uint8(indexes[c.declaration]), c.data)
	}
	f.Fuzz(func(t *testing.T, which uint8, data []byte) {
		checkConsistency(t, newGenerator(uint64(len(data))), messages[int(which)%len(messages)], data)
	})
}

// Data that both accept must have the same values in both.
func FuzzAgreesWithDynamicpb(f *testing.F) {
	const source = proto3 + `enum E { A = 0; B = 1; C = -3; }
		message M {
			string s = 1; sint32 n = 2; repeated fixed32 ns = 3; repeated M ms = 4;
			map<string, M> by_name = 5; map<uint64, E> es = 6;
			oneof one { M m = 7; bytes b = 8; double x = 9; } repeated int64 big = 16; optional bool ok = 300;
		}`
	ours := messageM(f, source)
	theirs := compile(f, source).Messages().Get(0)
	for seed := range uint64(8) {
		f.Add(newGenerator(seed).record(f, theirs))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		decoded := dynamicpb.NewMessage(theirs)
		row, _ := formattest.Decode(codec.Decoder(ours, "*"), data)
		if row != nil && proto.Unmarshal(data, decoded) == nil {
			newGenerator(uint64(len(data))).checkPaths(t, ours, data, treeOf(decoded))
		}
	})
}

// A source is tried as text, and as a descriptor's bytes.
func FuzzParse(f *testing.F) {
	for _, source := range []string{plain, order, explicitEntries} {
		f.Add([]byte(source), wire(1, wire(1, "k")))
	}
	for seed := range uint64(3) {
		f.Add([]byte(newGenerator(seed+1).file()), wire(1, wire(1, "k")))
	}
	for seed := range uint64(4) {
		f.Add(serialized(f, newGenerator(seed).file()), wire(1, 1))
	}
	f.Fuzz(func(t *testing.T, source, data []byte) {
		for _, text := range []string{string(source), base64.StdEncoding.EncodeToString(source)} {
			file, err := parse(text)
			if err != nil {
				continue
			}
			m, err := file.Message("")
			if err != nil || !m.Type().IsObject() {
				t.Fatalf("%q has no first message: %v", text, err)
			}
			checkConsistency(t, newGenerator(0), m, data)
		}
	})
}
