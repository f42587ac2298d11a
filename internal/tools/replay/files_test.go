package replay_test

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"testing/iotest"

	"golang.org/x/text/encoding/unicode"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/engine"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

const cleanFile = first + second + later

func TestFilesAsPeopleSaveThemGiveTheSameResults(t *testing.T) {
	want := run(t, engine.Fail, text(cleanFile)).results.String()
	testbed.Mentions(t, want, `{"k":"é","events":2,`, `{"k":"b","events":1,`)

	for name, files := range map[string][]io.Reader{
		"CRLF":              {text(strings.ReplaceAll(cleanFile, "\n", "\r\n"))},
		"byte-order marks":  {text("\uFEFF" + first + "\uFEFF" + second + later)},
		"blank lines":       {text("\n" + strings.ReplaceAll(cleanFile, "\n", "\n \r\n"))},
		"no last newline":   {text(strings.TrimSpace(first)), text(""), text(second + strings.TrimSpace(later))},
		"gzip":              {text(gzipped(first) + gzipped(second+later))},
		"NaN, run together": {text(strings.ReplaceAll(cleanFile, "}\n", `,"x":NaN}`))},
		"Latin-1, not read": {text(strings.ReplaceAll(cleanFile, "}\n", ",\"x\":\"K\xf6ln\"}\n"))},
		"a slow pipe":       {iotest.OneByteReader(text(cleanFile))},
		"a long line":       {iotest.DataErrReader(text(first + strings.Repeat(" ", 1<<20) + second + later))},
	} {
		if o := run(t, engine.Fail, files...); o.err != nil || o.results.String() != want {
			t.Errorf("%s gave %v, %s", name, o.err, &o.results)
		}
	}
}

func utf16(t *testing.T, order unicode.Endianness, s string) string {
	t.Helper()
	encoded, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(s)
	testbed.Must(t, err)
	return encoded
}

func TestEveryLayoutOfJSONGivesTheSameResults(t *testing.T) {
	want := run(t, engine.Fail, text(cleanFile)).results.String()
	for _, layout := range []string{
		"[A,B,C]",
		"\uFEFF\n [\r\nA,\r\nB,\r\nC,\r\n]\r\n",
		"[A][B,C]",
		"[]\n[A]\n\uFEFF[B,C]\n[ ]",
		"[ A\n, B\n, C\n]",
		"[\nA\n]\nB\nC",
		"ABC",
		"A B\nC,",
		"A,B,C\n",
		"A,\nB,\nC\n",
		"A,\nB,\nC,\n",
		"A\rB\rC\r",
		"[\rA,\rB,\rC\r]",
		"{\n  \"k\": \"é\",\n  \"t\": 0\n}\nB\nC",
		"{\"k\":\"é\",\"t\":0,\"x\":[\n{}\n]}\nBC",
		"{\"x\":\n  {}\n,\"k\":\"é\",\"t\":0}BC",
	} {
		file := withEvents(layout)
		for form, reader := range map[string]io.Reader{
			"UTF-8":            text(file),
			"byte by byte":     iotest.OneByteReader(text(file)),
			"UTF-16BE":         text(utf16(t, unicode.BigEndian, file)),
			"gzipped UTF-16LE": text(gzipped(utf16(t, unicode.LittleEndian, file))),
		} {
			if o := run(t, engine.Fail, reader); o.err != nil || o.results.String() != want {
				t.Errorf("%q as %s gave %v, %s", layout, form, o.err, &o.results)
			}
		}
	}
}

func TestABadFirstLineOfJSONLinesCostsOnlyItself(t *testing.T) {
	lines := []string{"[1,2]", "[]", "[INFO] started", "not json", "// note", "a\rb", "\x00\x00\x00{}"}
	for _, line := range []string{"AB", "A,", "A x", "[1,A]"} {
		lines = append(lines, withEvents(line))
	}
	const whole = `{"a":[{"b":1},{"c":"}"}],"d":{"e":2},"f":3}`
	for end := 1; end < len(whole); end++ {
		lines = append(lines, whole[:end])
	}

	for _, line := range lines {
		o := run(t, engine.DeadLetter, text(line+withEvents("\nA\nB\n[A,B]\nC")))
		o.expectApplied(t, line, 3)

		got := o.rejected(t)
		arrayIsOneRecord := len(got) == 2 && got[1] == withEvents("file1:4 not_an_object [A,B]")
		if !arrayIsOneRecord || !strings.HasSuffix(got[0], " "+line) {
			t.Errorf("%q gave %q", line, got)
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
		"a title\n[\nA,\nB,\nC\n]":           `1 invalid_json a title`,
		"A,\nB,\noops\nC":                    `3 invalid_json oops`,
		"{\"events\":[\nA,\nB\n]}\nA\nB\nC ": withEvents("1 bad_time {\"events\":[\nA,\nB\n]}"),
	} {
		o := run(t, engine.DeadLetter, text(withEvents(file)))
		o.expectApplied(t, file, 3)
		if got := o.rejected(t); !slices.Equal(got, []string{"file1:" + want}) {
			t.Errorf("%q gave %q", file, got)
		}

		line, _, _ := strings.Cut(want, " ")
		err := run(t, engine.Fail, text(withEvents(file))).err
		if err == nil || !strings.Contains(err.Error(), "file1:"+line+": ") {
			t.Errorf("%q stopped with %v", file, err)
		}
	}
}

func TestTheLimitIsOnAnElementAndNotOnItsArray(t *testing.T) {
	eventOfSize := func(size int) string {
		const start = `{"k":"é","t":1,"x":"`
		const end = `"}`
		return start + strings.Repeat("x", size-len(start)-len(end)) + end
	}
	longest := eventOfSize(record.MaxBytes)
	tooLong := eventOfSize(record.MaxBytes + 500_000)

	o := run(t, engine.DeadLetter, text(withEvents("[A,"+longest+",\n"+tooLong+",B,C]")))
	o.expectApplied(t, "the array", 4)
	if got := o.rejected(t); !slices.Equal(got, []string{"file1:2 too_large " + tooLong}) {
		t.Errorf("got %.80q", got)
	}
}

func TestAFileWithNoReadableRecordSaysWhatReplayReads(t *testing.T) {
	for file, says := range map[string]string{
		"\nx,y\na,1\n":        `(file2:2: invalid_json: unexpected "x" at byte 1)`,
		"x\ty\n":              "file2:1: invalid_json",
		"[INFO] up, at last":  "file2:1: invalid_json",
		"<events/>":           "file2:1: invalid_json",
		"\xfd7zXZ":            "file2:1: invalid_json",
		"{\x00}\x00":          "UTF-16 with a byte-order mark",
		"[1,2]":               "not_an_object",
		"[\n{'k':1},{'k':2}]": `(file2:2: invalid_json: unexpected "'" at byte 2)`,
		"[":                   "the array that starts on line 1 is cut off",
	} {
		err := run(t, engine.Drop, text(first), text(file)).err
		testbed.Mentions(t, fmt.Sprint(err), "cannot read file2: ", says, "replay reads JSON Lines")
	}
}

func TestAnEmptyOrPartlyReadableFileIsNoError(t *testing.T) {
	for _, file := range []string{"", "\uFEFF \r\n\n", "[]", "[\n]\n", "oops\n{}\n"} {
		if err := run(t, engine.Drop, text(file)).err; err != nil {
			t.Errorf("%q gave %v", file, err)
		}
	}
}

func TestAnArchiveIsRefusedEvenIfItHoldsReadableLines(t *testing.T) {
	var tarred bytes.Buffer
	tarWriter := tar.NewWriter(&tarred)
	testbed.Must(t, tarWriter.AddFS(fstest.MapFS{"events.jsonl": {Data: []byte(cleanFile)}}))
	testbed.Must(t, tarWriter.Close())

	// Without compression, the version in a zip's header is 10, which is a line feed.
	var zipped bytes.Buffer
	zipWriter := zip.NewWriter(&zipped)
	member, err := zipWriter.CreateRaw(&zip.FileHeader{Name: "events.jsonl", ReaderVersion: '\n'})
	testbed.Must(t, err)
	fmt.Fprint(member, cleanFile)
	testbed.Must(t, zipWriter.Close())

	for archive, says := range map[string]string{
		gzipped(tarred.String()): "cannot read file1: it is not text",
		gzipped(zipped.String()): "cannot read file1: it is not text",
		zipped.String():          "unpack the archive",
	} {
		o := run(t, engine.DeadLetter, text(archive))
		testbed.Mentions(t, fmt.Sprint(o.err), says)
		if o.results.Len()+o.deadLetters.Len() > 0 {
			t.Errorf("wrote %s%s", &o.results, &o.deadLetters)
		}
	}
}

func TestAFailureToReadNamesItsPlaceAndCause(t *testing.T) {
	failingAfter := func(start, cause string) io.Reader {
		return io.MultiReader(text(start), iotest.ErrReader(errors.New(cause)))
	}
	for says, file := range map[string]io.Reader{
		"file1: no disk":               failingAfter("", "no disk"),
		"file1:2: no tape":             failingAfter("["+first+`,{"k"`, "no tape"),
		"file1:2: disk failed":         failingAfter(first+`{"k"`, "disk failed"),
		"file1:1: the file is cut off": text(gzipped(first)[:20]),
		"file1: the file is cut off":   text(gzipped(first)[:5]),
	} {
		o := run(t, engine.DeadLetter, file)
		testbed.Mentions(t, fmt.Sprint(o.err), says)
		if o.results.Len()+o.deadLetters.Len() > 0 {
			t.Errorf("after %q, wrote %s%s", says, &o.results, &o.deadLetters)
		}
	}
}
