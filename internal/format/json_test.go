package format

import (
	"bytes"
	"encoding/json"
	"math/rand/v2"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/data/value"
)

var testPaths = []Path{
	{{Name: "a"}}, {{Name: "b"}}, {{Name: "b"}, {Name: "c"}}, {{Name: "d"}, {Index: 1, IsIndex: true}, {Name: "a"}}, {{Name: "é"}},
}

func testDecoder() *Decoder {
	var fields []Field
	for _, path := range testPaths {
		fields = append(fields, Field{Path: path})
	}
	return NewDecoder(Input{}, fields)
}

var samples = []string{
	`{"x":10,"a":0,"y":{"p":true,"q":"r","s":false,"t":109},"é":null,"z":"a string that is longer than sixty-four bytes, which takes two rounds"}`,
	`{"a":12345678901234567890123456789012,"y":{"p":{"q":1}},"b":false,"é":true,"z":{"p":null}}`,
	`{"x":"plain","a":"value","y":"a string that is longer than thirty-two bytes","b":"text","z":"end"}`,
	`{"x":"plain","a":-12.5e+3,"y":{"p":"q","r":"s","a":1},"b":{"c":"in","e":"f"},"z":null}`,
	`{"b":{"c":1},"b":"again","a":"1","a":"2","d":[0,{"a":[true,false]}],"\u00e9":"\ud83d\ude00\n\"\\\/"}`,
	" {\"a\" : 0 ,\r\n\t\"b\": { \"c\" : [ ] } , \"é\": \"日本語\", \"a name that is longer than thirty-two bytes\": {}}\n",
	`{"a":9223372036854775808,"b":-0,"d":[[],{"a":1E400}],"é":"\udead"}`,
	`{"a":NaN,"b":{"c":-Infinity,"e":"NaN"},"d":[Infinity,{"a":["\udead",NaN]}],"z":NaN}`,
	`[1]`, `"a"`, `{}`, ``, ` `,
}

// parse decodes with encoding/json. The value is any JSON, with numbers as written.
func parse(t *testing.T, text []byte) (v any) {
	t.Helper()
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(&v); err != nil {
		t.Fatalf("%q: %v", text, err)
	}
	return v
}

func follow(v any, path Path) any {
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

var stringOrNonFinite = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|NaN|-?Infinity`)

// withoutNonFinite writes null for the words that encoding/json refuses.
func withoutNonFinite(text []byte) []byte {
	return stringOrNonFinite.ReplaceAllFunc(text, func(match []byte) []byte {
		if match[0] == '"' {
			return match
		}
		return []byte("null")
	})
}

// agree checks the decoder against encoding/json, on one record.
func agree(t *testing.T, d *Decoder, rec []byte) {
	t.Helper()
	batch, unread, _ := d.Decode(record.Partition{}, []record.Record{{Value: rec}})
	text := bytes.TrimPrefix(rec, []byte(byteOrderMark))
	if len(rec) > prefixBytes && rec[0] == 0 {
		text = rec[prefixBytes:]
	}
	repaired, _ := value.Repair(string(text)) // encoding/json would replace each byte of a sequence
	text = withoutNonFinite([]byte(repaired))
	trimmed := bytes.Trim(text, " \t\r\n")
	switch acceptable := json.Valid(text) && trimmed[0] == '{'; {
	case len(unread) > 0 && unread[0].Reason == record.TooDeep:
	case acceptable != (len(unread) == 0), !acceptable && (unread[0].Reason == "") != (len(trimmed) == 0 && !hasPrefix(rec)):
		t.Fatalf("%q gave %v", rec, unread)
	case acceptable:
		for i, path := range testPaths {
			c := column.View(batch.Column(i))
			if got, want := parse(t, c.At(0).AppendJSON(nil)), follow(parse(t, text), path); !reflect.DeepEqual(got, want) {
				t.Fatalf("in %q, %s is %#v, want %#v", rec, path, got, want)
			}
		}
	}
}

// The first record teaches the decoder which members to expect in the second.
func FuzzDecoderAgreesWithEncodingJSON(f *testing.F) {
	for _, first := range samples {
		for _, second := range samples {
			f.Add([]byte(first), []byte(second))
		}
	}
	f.Fuzz(func(t *testing.T, first, second []byte) {
		d := testDecoder()
		for _, record := range [][]byte{first, first, second} {
			agree(t, d, record)
		}
	})
}

func mutate(random *rand.Rand, sample string) []byte {
	const alphabet = "\"\\{}[],: \n\x00\x1f\x7f\x80\xc3\xffu01239/-+.eEtnabf"
	text := []byte(sample)
	for range random.IntN(3) {
		at := random.IntN(len(text) + 1)
		c := alphabet[random.IntN(len(alphabet))]
		switch end := min(at+1, len(text)); random.IntN(7) {
		case 0:
			text = text[:at]
		case 1, 2:
			text = slices.Insert(text, at, c)
		case 3, 4:
			text = slices.Replace(text, at, end, c)
		default:
			text = slices.Delete(text, at, end)
		}
	}
	return text
}

func TestDecoderAgreesWithEncodingJSONOnDamagedRecords(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	d := testDecoder()
	for range 600 {
		sample := samples[random.IntN(len(samples))]
		for range 50 {
			agree(t, d, mutate(random, sample))
		}
	}
}

func TestBothFastPathsAgree(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 0))
	d := testDecoder()
	passedInAll := 0
	room := make([]byte, 1<<16)[:0] // far from a page's end, where the assembly stops early
	for range 20_000 {
		sample := samples[random.IntN(5)]
		_, _, _ = d.Decode(record.Partition{}, []record.Record{{Value: []byte(sample)}})
		data := append(room, mutate(random, sample)...)
		got := make([]capture, len(testPaths))
		want := make([]capture, len(testPaths))
		stop, passed, at := passMembers(data, 1, d.value.root.expected, got)
		wantStop, wantPassed, wantAt := passMembersPortable(data, 1, d.value.root.expected, want)
		if stop != wantStop || passed != wantPassed || at != wantAt || !slices.Equal(got, want) {
			t.Fatalf("%q: got %d %d %v %v, want %d %d %v %v", data, stop, passed, at, got, wantStop, wantPassed, wantAt, want)
		}
		passedInAll += passed
	}
	if passedInAll < 10_000 {
		t.Errorf("the fast path passed only %d members", passedInAll)
	}
}

func TestReasonsAndLimits(t *testing.T) {
	nested := func(depth int) string {
		return `{"x":` + strings.Repeat("[", depth-1) + strings.Repeat("]", depth-1) + "}"
	}
	sized := func(bytes int) string { return `{"x":"` + strings.Repeat("x", bytes-8) + `"}` }
	for rec, want := range map[string]record.Reason{
		nested(record.MaxDepth): "", nested(record.MaxDepth + 1): record.TooDeep, strings.Repeat(`{"a":`, 1<<20): record.TooDeep,
		sized(record.MaxBytes): "", sized(record.MaxBytes + 1): record.TooLarge,
		byteOrderMark + "{}": "", "[]": record.NotAnObject, "null": record.NotAnObject, "{}{}": record.InvalidJSON, "{\"a\":\"\xe9\"}": "", "{\"a\":\xe9}": record.InvalidJSON,
	} {
		_, unread, _ := testDecoder().Decode(record.Partition{}, []record.Record{{Value: []byte(rec)}})
		if want == "" && len(unread) > 0 || want != "" && (len(unread) == 0 || unread[0].Reason != want) {
			t.Errorf("%.30q gave %v, want %q", rec, unread, want)
		}
	}
}

func TestMissingFields(t *testing.T) {
	fields := []Field{{Path: Path{{Name: "nil"}}}, {Path: Path{{Name: "ctx"}, {Name: "UserId"}}}, {Path: Path{{Name: "rare"}}}, {Path: Path{{Name: "zebra"}}}, {Source: FromKey}}
	one := NewDecoder(Input{}, fields)
	other := NewDecoder(Input{}, fields)
	if missing, _ := MissingFields(one.Census()); missing != nil {
		t.Errorf("with no records, %v are missing", missing)
	}
	_, _, _ = one.Decode(record.Partition{}, []record.Record{{Value: []byte(`{"nil":null,"ctx":{"user_id":1}}`)}, {Value: []byte(`{"zebra":1`)}})
	_, _, _ = other.Decode(record.Partition{}, []record.Record{{Value: []byte(`{"rare":1}`)}})
	if missing, records := MissingFields(one.Census(), other.Census()); records != 2 || !slices.Equal(missing, []Missing{{"ctx.UserId", "ctx.user_id"}, {"zebra", ""}}) {
		t.Errorf("%v are missing from %d records", missing, records)
	}
}
