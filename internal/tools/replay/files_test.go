package replay_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/text/encoding/unicode"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/engine"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

// events puts three good events in the place of A, B and C.
var events = strings.NewReplacer("A", strings.TrimSpace(first), "B", strings.TrimSpace(second), "C", strings.TrimSpace(later)).Replace

// rejected lists the dead letters as "line reason record".
func (o *outcome) rejected(t *testing.T) (got []string) {
	t.Helper()
	for line := range bytes.Lines(o.letters.Bytes()) {
		var letter struct {
			Reason, Record string
			Bytes          []byte `json:"record_base64"`
			Origin         struct{ Line int }
		}
		testbed.Must(t, json.Unmarshal(line, &letter))
		got = append(got, fmt.Sprintf("%d %s %s%s", letter.Origin.Line, letter.Reason, letter.Record, letter.Bytes))
	}
	return got
}

func TestShapesGiveTheSameResults(t *testing.T) {
	want := run(t, engine.Fail, text(first+second+later)).results.String()
	for _, shape := range []string{
		"[A,B,C]", "\uFEFF\n [\r\nA,\r\nB,\r\nC,\r\n]\r\n", "[A][B,C]", "[]\n[A]\n\uFEFF[B,C]\n[ ]", "[ A\n, B\n, C\n]", "[\nA\n]\nB\nC",
		"ABC", "A B\nC,", "A,B,C\n", "A,\nB,\nC\n", "A,\nB,\nC,\n", "A\rB\rC\r", "[\rA,\rB,\rC\r]",
		"{\n  \"k\": \"é\",\n  \"t\": 0\n}\nB\nC", "{\"k\":\"é\",\"t\":0,\"x\":[\n{}\n]}\nBC", "{\"x\":\n  {}\n,\"k\":\"é\",\"t\":0}BC",
	} {
		file := events(shape)
		little, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(file)
		testbed.Must(t, err)
		big, err := unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(file)
		testbed.Must(t, err)
		for i, form := range []io.Reader{text(file), iotest.OneByteReader(text(file)), text(big), bytes.NewReader(gzipped(little))} {
			if o := run(t, engine.Fail, form); o.err != nil || o.results.String() != want {
				t.Errorf("%q in form %d gave %v, %s", shape, i, o.err, &o.results)
			}
		}
	}
}

func TestABadFirstLineLeavesJSONLinesAsItIs(t *testing.T) {
	lines := []string{"[1,2]", "[]", "[INFO] started", "not json", "// note", "a\rb", events("AB"), events("A,"), events("A x"), events("[1,A]")}
	const whole = `{"a":[{"b":1},{"c":"}"}],"d":{"e":2},"f":3}`
	for end := 1; end < len(whole); end++ {
		lines = append(lines, whole[:end])
	}
	for _, line := range lines {
		o := run(t, engine.DeadLetter, text(line+events("\nA\nB\n[A,B]\nC")))
		got := o.rejected(t)
		if o.err != nil || o.summary.Counts[engine.Applied] != 3 || len(got) != 2 || !strings.HasSuffix(got[0], " "+line) || got[1] != events("4 not_an_object [A,B]") {
			t.Errorf("%q gave %v, %v, %q", line, o.err, o.summary, got)
		}
	}
}

func TestDamageIsOneDeadLetterWithItsLine(t *testing.T) {
	for file, want := range map[string]string{
		`[A,{"k":tru,"x":[{},{}]},B,C]`:      `1 invalid_json {"k":tru,"x":[{},{}]}`,
		`[A,{"k":"x},B,C]`:                   `1 invalid_json {"k":"x}`,
		`[A,{"k":1,B,C]`:                     `1 invalid_json {"k":1`,
		`[A,"k":{}},B,C]`:                    `1 invalid_json "k":{}}`,
		`[null,A,B,C]`:                       `1 not_an_object null`,
		"[\nA,\n[1,2],\nB,C]":                `3 not_an_object [1,2]`,
		"[\nA,\n{\"k\":[1,\nB,\nC\n]":        `3 invalid_json {"k":[1`,
		"[\rA,\r{\"k\":\rB,\rC\r]":           `3 invalid_json {"k":`,
		"[A,{\"k\":\"x\n[B,C]":               `1 invalid_json {"k":"x`,
		"[A,\n[B,C]":                         `2 invalid_json `,
		"[A,B,\nC":                           `2 invalid_json `,
		"[A,B,C,\n{\"k\"":                    `2 invalid_json {"k"`,
		"{\n \"k\": [\nA\nB\nC":              "1 invalid_json {\n \"k\": [",
		"[\nA,\n{\n \"k\": 1\n},\nB,\nC\n]":  "3 bad_time {\n \"k\": 1\n}",
		`[{"k":1,"t":1,"x":[A]}]{"k":1}BC`:   `1 bad_time {"k":1}`,
		"// saved:\n[\nA,\nB,\nC\n]":         `1 invalid_json // saved:`,
		"A,\nB,\noops\nC":                    `3 invalid_json oops`,
		"{\"events\":[\nA,\nB\n]}\nA\nB\nC ": events("1 bad_time {\"events\":[\nA,\nB\n]}"),
	} {
		o := run(t, engine.DeadLetter, text(events(file)))
		if got := o.rejected(t); o.err != nil || o.summary.Counts[engine.Applied] != 3 || len(got) != 1 || got[0] != want {
			t.Errorf("%q gave %v, %v, %q", file, o.err, o.summary, got)
		}
		line, _, _ := strings.Cut(want, " ")
		if err := run(t, engine.Fail, text(events(file))).err; err == nil || !strings.Contains(err.Error(), "file1:"+line+": ") {
			t.Errorf("%q stopped with %v", file, err)
		}
	}
}

func TestTheLimitIsOnAnElementAndNotOnItsArray(t *testing.T) {
	padded := func(size int) string {
		const start = `{"k":"é","t":1,"x":"`
		return start + strings.Repeat("x", size-len(start)-2) + `"}`
	}
	long := padded(record.MaxBytes + 500_000)
	o := run(t, engine.DeadLetter, text(events("[A,"+padded(record.MaxBytes)+",\n"+long+",B,C]")))
	if got := o.rejected(t); o.err != nil || o.summary.Counts[engine.Applied] != 4 || len(got) != 1 || got[0] != "2 too_large "+long {
		t.Errorf("got %v, %v, %.80q", o.err, o.summary, got)
	}
}

func TestAFileWithNoReadableRecordSaysWhatItSeemsToBe(t *testing.T) {
	for file, says := range map[string]string{
		"\nk,t\na,1\n":        `(file2:2: invalid_json: unexpected "k" at byte 1); it seems to be CSV; SESSIONIZER_FORMAT=raw_string`,
		"k\tt\n":              "TSV",
		"[INFO] up, at last":  "plain text; SESSIONIZER_FORMAT=raw_string",
		"<events/>":           "XML",
		"{\x00}\x00":          "binary",
		"[1,2]":               "JSON values other than objects",
		"[\n{'k':1},{'k':2}]": `(file2:2: invalid_json: unexpected "'" at byte 2); it seems to be damaged JSON`,
		"[":                   "the array that starts on line 1 is cut off",
	} {
		testbed.Mentions(t, fmt.Sprint(run(t, engine.Drop, text(first), text(file)).err), "cannot read file2: ", says)
	}
	for _, file := range []string{"", "\uFEFF \r\n\n", "[]", "[\n]\n", "oops\n{}\n"} {
		if err := run(t, engine.Drop, text(file)).err; err != nil {
			t.Errorf("%q gave %v", file, err)
		}
	}
}
