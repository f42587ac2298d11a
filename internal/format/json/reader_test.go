package json_test

import (
	"bytes"
	stdjson "encoding/json"
	"math/rand/v2"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/format/decode"
	"github.com/sessionizer/sessionizer/internal/format/formattest"
	"github.com/sessionizer/sessionizer/internal/format/json"
)

func sampleDecoder() *decode.Decoder {
	var fields []format.Field
	for _, path := range json.SamplePaths {
		fields = append(fields, format.Field{Path: path})
	}
	return decode.NewDecoder(format.Input{}, fields)
}

// parse returns the tree of a JSON text, with numbers as they are written.
func parse(t *testing.T, text []byte) any {
	t.Helper()
	decoder := stdjson.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	var tree any
	if err := decoder.Decode(&tree); err != nil {
		t.Fatalf("%q: %v", text, err)
	}
	return tree
}

var stringOrNonFinite = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|NaN|-?Infinity`)

// strictJSON rewrites what our reader accepts in a record and encoding/json does not.
func strictJSON(data []byte) []byte {
	text := bytes.TrimPrefix(data, []byte(format.ByteOrderMark))
	if len(data) > 5 && data[0] == 0 {
		text = data[5:]
	} else if len(data) > 17 && data[0] == 1 {
		text = data[17:]
	}
	repaired, _ := value.Repair(string(text)) // encoding/json would replace each byte of a sequence.
	return stringOrNonFinite.ReplaceAllFunc([]byte(repaired), func(match []byte) []byte {
		if match[0] == '"' {
			return match
		}
		return []byte("null")
	})
}

// checkAgreement checks the decoder against encoding/json on one record.
func checkAgreement(t *testing.T, d *decode.Decoder, data []byte) {
	t.Helper()
	row, rejection := formattest.DecodeRecord(d, record.Record{Value: data})
	if rejection.Reason == record.TooDeep {
		return
	}

	text := strictJSON(data)
	trimmed := bytes.Trim(text, " \t\r\n")
	isObject := stdjson.Valid(text) && trimmed[0] == '{'
	if isObject != (row != nil) {
		t.Fatalf("%q gave %v, %v", data, row, rejection)
	}
	if !isObject {
		isBlank := len(trimmed) == 0 && !format.HasPrefix(data)
		if isBlank != (rejection.Reason == "") {
			t.Fatalf("%q gave %v", data, rejection)
		}
		return
	}

	tree := parse(t, text)
	for i, path := range json.SamplePaths {
		got := parse(t, row[i].AppendJSON(nil))
		want := formattest.Follow(tree, path)
		if !reflect.DeepEqual(got, want) {
			t.Fatalf("in %q, %s is %#v, want %#v", data, path, got, want)
		}
	}
}

// The first record teaches the scanner which members to expect in the second.
func FuzzDecoderAgreesWithEncodingJSON(f *testing.F) {
	for _, first := range json.Samples {
		for _, second := range json.Samples {
			f.Add([]byte(first), []byte(second))
		}
	}
	f.Fuzz(func(t *testing.T, first, second []byte) {
		d := sampleDecoder()
		for _, data := range [][]byte{first, first, second} {
			checkAgreement(t, d, data)
		}
	})
}

func TestDecoderAgreesWithEncodingJSONOnDamagedRecords(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	d := sampleDecoder()
	for range 600 {
		sample := json.Samples[random.IntN(len(json.Samples))]
		for range 50 {
			checkAgreement(t, d, json.Mutate(random, sample))
		}
	}
}

func TestReasonsAndLimits(t *testing.T) {
	nested := func(depth int) string {
		return `{"x":` + strings.Repeat("[", depth-1) + strings.Repeat("]", depth-1) + "}"
	}
	sized := func(size int) string { return `{"x":"` + strings.Repeat("x", size-len(`{"x":""}`)) + `"}` }

	for data, want := range map[string]record.Reason{
		nested(record.MaxDepth):        "",
		nested(record.MaxDepth + 1):    record.TooDeep,
		strings.Repeat(`{"a":`, 1<<20): record.TooDeep,
		sized(record.MaxBytes):         "",
		sized(record.MaxBytes + 1):     record.TooLarge,
		format.ByteOrderMark + "{}":    "",
		"[]":                           record.NotAnObject,
		"null":                         record.NotAnObject,
		"{}{}":                         record.InvalidJSON,
		"{\"a\":\"\xe9\"}":             "",
		"{\"a\":\xe9}":                 record.InvalidJSON,
	} {
		row, rejection := formattest.Decode(sampleDecoder(), []byte(data))
		if rejection.Reason != want || (row != nil) != (want == "") {
			t.Errorf("%.30q gave %v, want %q", data, rejection, want)
		}
	}
}

func TestAParserGivesCompactValuesOrNull(t *testing.T) {
	parser := json.NewParser()
	for text, want := range map[string]string{
		`{ "a" : [1, NaN] }`: `{"a":[1,null]}`,
		`"\u00e9"`:           `"é"`,
		`1.50`:               `1.50`,
		`{"a":`:              `null`,
		``:                   `null`,
		`"` + strings.Repeat("x", record.MaxBytes) + `"`: `null`,
	} {
		if got := parser(text).AppendJSON(nil); string(got) != want {
			t.Errorf("%.30q gave %.30s, want %s", text, got, want)
		}
	}
}
