package recordfile

import (
	"encoding/json"
	"errors"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf8"

	"github.com/sessionizer/sessionizer/internal/format"
)

type readRecord struct {
	text string
	line int64
}

// readAll returns a reader's records, including those that it rejects, and the error that ends them.
func readAll(reader Reader) ([]readRecord, error) {
	var records []readRecord
	for {
		err := reader.Read(func(rec []byte, line int64) {
			records = append(records, readRecord{text: string(rec), line: line})
		})

		if rejected, ok := errors.AsType[*RejectedRecord](err); ok {
			var rec strings.Builder
			err = nil
			if rejected.CopyTo != nil {
				err = rejected.CopyTo(&rec)
			}
			records = append(records, readRecord{text: rec.String(), line: rejected.Line})
		}
		if err != nil {
			return records, err
		}
	}
}

func splitJSON(t *testing.T, stream io.Reader) []readRecord {
	t.Helper()
	reader, err := newTextReader(stream, format.JSON)
	if err != nil {
		t.Fatal(err)
	}
	records, err := readAll(reader)
	if !errors.Is(err, io.EOF) {
		t.Fatal(err)
	}
	return records
}

// unevenReader reads random amounts.
type unevenReader struct {
	io.Reader
	random *rand.Rand
}

func (u unevenReader) Read(p []byte) (int, error) {
	size := 1 + u.random.IntN(1<<u.random.IntN(10))
	return u.Reader.Read(p[:min(len(p), size)])
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func randomValue(random *rand.Rand, depth int) any {
	switch random.IntN(2 + depth) {
	case 0:
		return pick[any](random, nil, true, -1.5, 7)
	case 1:
		return pick(random, "", "é", `"},{"`, `\`, "]\n[", "{", `a\"`)
	case 2:
		return randomObject(random, depth-1)
	}

	list := make([]any, random.IntN(3))
	for i := range list {
		list[i] = randomValue(random, depth-1)
	}
	return list
}

func randomObject(random *rand.Rand, depth int) map[string]any {
	object := map[string]any{}
	for range 1 + random.IntN(3) {
		name := pick(random, "a", "b", "c", "d", "e")
		object[name] = randomValue(random, depth)
	}
	return object
}

// compact is the indent of JSON that is all on one line.
const compact = "compact"

func marshal(v any, indent string) string {
	text, _ := json.MarshalIndent(v, "", indent) // the tests' values always have a JSON form
	if indent == compact {
		text, _ = json.Marshal(v)
	}
	return string(text)
}

// fileLayout is the text around and between the events of a file, and how each event is indented.
type fileLayout struct{ before, between, after, indent string }

func randomLayout(random *rand.Rand) fileLayout {
	layout := fileLayout{
		between: pick(random, "", " ", "\n", "\n\n", ",", ",\n"),
		after:   pick(random, "", "\n"),
	}
	if random.IntN(2) == 0 {
		layout.before = pick(random, "[", "[\n", "[]\n[")
		layout.between = pick(random, ",", ",\n", "\n,", "]\n[", "][")
		layout.after = pick(random, "]", ",\n]\n")
	}
	layout.indent = pick(random, compact, "", "  ", "\t")
	return layout
}

func TestRandomEventsInRandomLayoutsAreReadWithTheirLines(t *testing.T) {
	for seed := range uint64(1000) {
		random := rand.New(rand.NewPCG(seed, 0))
		layout := randomLayout(random)

		file := layout.before
		var want []readRecord
		for i := range 1 + random.IntN(6) {
			if i > 0 {
				file += layout.between
			}
			event := marshal(randomObject(random, 4), layout.indent)
			want = append(want, readRecord{text: event, line: int64(1 + strings.Count(file, "\n"))})
			file += event
		}
		file = pick(random, "", byteOrderMark) + file + layout.after
		file = strings.ReplaceAll(file, "\n", pick(random, "\n", "\r\n", "\r"))

		var got []readRecord
		for _, rec := range splitJSON(t, unevenReader{Reader: strings.NewReader(file), random: random}) {
			rec.text = strings.ReplaceAll(string(trimRecord([]byte(rec.text))), "\r", "")
			if rec.text != "" {
				got = append(got, rec)
			}
		}
		if !slices.Equal(got, want) {
			t.Fatalf("seed %d: %q gave %v", seed, file, got)
		}
	}
}

func TestNoMissingByteCostsANeighbour(t *testing.T) {
	const event = `{"k":"a b","n":-1,"o":{"p":"","q":true},"r":[1,"s"],"u":[{"v":1},{"v":2}],"w":"x"}`
	for _, layout := range []fileLayout{
		{indent: compact, before: "[", between: ",", after: "]"},
		{indent: compact, before: "[\n", between: ",\n", after: "\n]"},
		{indent: "", between: "\n"},
		{indent: "  ", between: "\n"},
		{indent: "  ", before: "[\n", between: ",\n", after: "\n]"},
	} {
		good := marshal(json.RawMessage(event), layout.indent)
		// Only indentation tells the events from the objects in u. Without it, damage there may give several records.
		isIndented := layout.indent == "  "

		for i := range len(good) {
			damaged := []string{good[:i] + good[i+1:]}
			if isIndented && i > 0 {
				damaged = append(damaged, good[:i])
			}
			isInU := i >= strings.Index(good, `"u"`) && i <= strings.LastIndex(good, "]")
			maySplit := isInU && !isIndented

			for _, bad := range damaged {
				file := layout.before + strings.Join([]string{good, bad, good, good}, layout.between) + layout.after
				got := splitJSON(t, strings.NewReader(file))
				n := len(got)
				keepsNeighbours := n >= 4 && got[0].text == good && got[n-2].text == good && got[n-1].text == good
				if !keepsNeighbours || n > 4 && !maySplit {
					t.Errorf("%q between %q gave %v", bad, layout.between, got)
				}
			}
		}
	}
}

func TestDamagedLinesLeaveSoundOnesWhole(t *testing.T) {
	for seed := range uint64(500) {
		random := rand.New(rand.NewPCG(seed, 1))
		var lines []string
		var sound []readRecord
		for i := range 8 {
			line := marshal(randomObject(random, 4), compact)
			cut := 1 + random.IntN(len(line)-1)
			switch {
			case i > 0 && random.IntN(4) > 0:
				sound = append(sound, readRecord{text: line, line: int64(i + 1)})
			case i == 0 && random.IntN(2) == 0:
				line = line[cut:] // as after tail -c
			default:
				line = line[:cut]
			}
			lines = append(lines, line)
		}

		file := strings.Join(lines, "\n")
		got := splitJSON(t, strings.NewReader(file))
		for _, rec := range sound {
			if !slices.Contains(got, rec) {
				t.Errorf("seed %d: %q lost line %d", seed, file, rec.line)
				break
			}
		}
	}
}

func TestRecordsAreYieldedOnceTheLayoutIsKnown(t *testing.T) {
	for file, want := range map[string]int{
		"{}\n":                1,
		"{oops}\n":            1,
		"oops\n{}\n":          2,
		"[1,2]\n{}\n":         2,
		"[INFO] up\n{}\n":     2,
		"{\"a\":\n{}\n{}\n":   3,
		"{\"a\":1,\n{}\n{}\n": 3,
		"{},\n{},\n":          2,
		"[{},{}]\n":           2,
		"[\n{},\n":            1,
		"{\n\"a\":1\n}":       1,
	} {
		const notYetWritten = "more"
		future := strings.NewReader(notYetWritten)
		reader, err := newTextReader(io.MultiReader(strings.NewReader(file), future), format.JSON)
		if err != nil {
			t.Fatal(err)
		}

		got := 0
		err = reader.Read(func([]byte, int64) { got++ })
		if err != nil || got != want || future.Len() < len(notYetWritten) {
			t.Errorf("%q gave %d records and %v, with %d bytes unread", file, got, err, future.Len())
		}
	}
}

// Going back to each line in turn would take quadratic time, and this test would not finish.
func TestEventsThatNeverCloseAreReadOnce(t *testing.T) {
	const lines = 300_000
	got := splitJSON(t, strings.NewReader("[\n"+strings.Repeat("{\"a\":[\n", lines)))
	if len(got) != lines || got[lines-1] != (readRecord{text: `{"a":[`, line: lines + 1}) {
		t.Errorf("got %d records", len(got))
	}
}

// FuzzSplitter checks that the records do not depend on how the text arrives, and that only separators are left out.
func FuzzSplitter(f *testing.F) {
	f.Add(`[{"a":"\"},{"},1,[2]]`)
	f.Add("{\n \"a\": [\n{}\n{\"b\":\"x},\n[{}")
	f.Add("\uFEFF[{\"a:{\"b\":1}},\n[\n\"a\":1}]")
	f.Add("\uFEFF\xbb")
	f.Add("\uFEFF\xef")

	f.Fuzz(func(t *testing.T, file string) {
		atOnce := func() *readBuffer { return newReadBuffer(strings.NewReader(file)) }
		slowly := func() *readBuffer { return newReadBuffer(iotest.OneByteReader(strings.NewReader(file))) }
		if isJSONLines(atOnce()) != isJSONLines(slowly()) {
			t.Fatal("the layout depends on how the text arrives")
		}

		records, _ := readAll(newSplitter(atOnce()))
		slowRecords, _ := readAll(newSplitter(slowly()))
		if !slices.Equal(records, slowRecords) {
			t.Fatalf("got %v at once, and %v slowly", records, slowRecords)
		}

		const separators = jsonSpace + ",[]" + byteOrderMark
		rest := file
		for _, rec := range records {
			for !strings.HasPrefix(rest, rec.text) || strings.HasPrefix(rest, byteOrderMark) {
				next, size := utf8.DecodeRuneInString(rest)
				if !strings.ContainsRune(separators, next) {
					t.Fatalf("%q does not start with %q", rest, rec.text)
				}
				rest = rest[size:]
			}
			rest = rest[len(rec.text):]
		}
		if strings.Trim(rest, separators) != "" {
			t.Fatalf("%q is lost", rest)
		}
	})
}

func BenchmarkReaders(b *testing.B) {
	const event = `{"user_id":"ada","ts":"2026-03-01T10:09:15Z","type":"purchase",` +
		`"url":"https://shop.example/checkout","price":89.5}`
	for name, file := range map[string]string{
		"lines": strings.Repeat(event+"\n", 50_000),
		"array": "[" + strings.Repeat(event+",", 50_000) + "]",
	} {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(file)))
			for b.Loop() {
				if err := skipRecords(file); !errors.Is(err, io.EOF) {
					b.Fatal(err)
				}
			}
		})
	}
}

func skipRecords(file string) error {
	reader, err := newTextReader(strings.NewReader(file), format.JSON)
	if err != nil {
		return err
	}
	for {
		if err := reader.Read(func([]byte, int64) {}); err != nil {
			return err
		}
	}
}
