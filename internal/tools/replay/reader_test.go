package replay

import (
	"bytes"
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

type piece struct {
	text string
	line int64
}

// drain returns a reader's records, with those that it refuses, and the error that ends them.
func drain(source reader) (pieces []piece, err error) {
	for err == nil {
		err = source.read(func(record []byte, line int64) { pieces = append(pieces, piece{string(record), line}) })
		if refused, ok := errors.AsType[*refusal](err); ok {
			var record strings.Builder
			err = nil
			if refused.copy != nil {
				err = refused.copy(&record)
			}
			pieces = append(pieces, piece{record.String(), refused.line})
		}
	}
	return pieces, err
}

func split(t *testing.T, stream io.Reader) []piece {
	t.Helper()
	source, err := newReader(stream, format.JSON)
	if err != nil {
		t.Fatal(err)
	}
	pieces, err := drain(source)
	if !errors.Is(err, io.EOF) {
		t.Fatal(err)
	}
	return pieces
}

// choppy reads random amounts.
type choppy struct {
	io.Reader
	random *rand.Rand
}

func (c choppy) Read(p []byte) (int, error) {
	return c.Reader.Read(p[:min(len(p), 1+c.random.IntN(1<<c.random.IntN(10)))])
}

func randomValue(random *rand.Rand, depth int) any {
	switch random.IntN(2 + depth) {
	case 0:
		return []any{nil, true, -1.5, 7}[random.IntN(4)]
	case 1:
		return []string{"", "é", `"},{"`, `\`, "]\n[", "{", `a\"`}[random.IntN(7)]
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
		object[string(rune('a'+random.IntN(5)))] = randomValue(random, depth)
	}
	return object
}

func TestRandomEventsInRandomShapes(t *testing.T) {
	for seed := range uint64(1000) {
		random := rand.New(rand.NewPCG(seed, 0))
		pick := func(from ...string) string { return from[random.IntN(len(from))] }
		before := ""
		between := pick("", " ", "\n", "\n\n", ",", ",\n")
		after := pick("", "\n")
		if random.IntN(2) == 0 {
			before, between, after = pick("[", "[\n", "[]\n["), pick(",", ",\n", "\n,", "]\n[", "]["), pick("]", ",\n]\n")
		}
		indent := pick("compact", "", "  ", "\t")
		file := before
		var want []piece
		for i := range 1 + random.IntN(6) {
			event := randomObject(random, 4)
			text, _ := json.MarshalIndent(event, "", indent) // of plain values
			if indent == "compact" {
				text, _ = json.Marshal(event)
			}
			if i > 0 {
				file += between
			}
			want = append(want, piece{string(text), int64(1 + strings.Count(file, "\n"))})
			file += string(text)
		}
		file = pick("", byteOrderMark) + strings.ReplaceAll(file+after, "\n", pick("\n", "\r\n", "\r"))
		var got []piece
		for _, p := range split(t, choppy{strings.NewReader(file), random}) {
			if text := bytes.ReplaceAll(trim([]byte(p.text)), []byte("\r"), nil); len(text) > 0 {
				got = append(got, piece{string(text), p.line})
			}
		}
		if !slices.Equal(got, want) {
			t.Fatalf("seed %d: %q gave %v", seed, file, got)
		}
	}
}

func TestNoMissingByteCostsANeighbour(t *testing.T) {
	const event = `{"k":"a b","n":-1,"o":{"p":"","q":true},"r":[1,"s"],"u":[{"v":1},{"v":2}],"w":"x"}`
	for _, shape := range []struct {
		indent, before, between, after string
		exact                          bool // the layout tells events from the objects in u, so damage is one record also there
	}{
		{"compact", "[", ",", "]", false}, {"compact", "[\n", ",\n", "\n]", false}, {"", "", "\n", "", false},
		{"  ", "", "\n", "", true}, {"  ", "[\n", ",\n", "\n]", true},
	} {
		good := event
		if shape.indent != "compact" {
			text, _ := json.MarshalIndent(json.RawMessage(event), "", shape.indent) // it is valid
			good = string(text)
		}
		for i := range len(good) {
			damage := []string{good[:i] + good[i+1:]}
			if shape.exact && i > 0 {
				damage = append(damage, good[:i])
			}
			one := shape.exact || i < strings.Index(good, `"u"`) || i > strings.LastIndex(good, "]")
			for _, bad := range damage {
				got := split(t, strings.NewReader(shape.before+strings.Join([]string{good, bad, good, good}, shape.between)+shape.after))
				if n := len(got); n < 4 || got[0].text != good || got[n-2].text != good || got[n-1].text != good || one && n != 4 {
					t.Errorf("%q between %q gave %v", bad, shape.between, got)
				}
			}
		}
	}
}

func TestDamagedLinesLeaveSoundOnesWhole(t *testing.T) {
	for seed := range uint64(500) {
		random := rand.New(rand.NewPCG(seed, 1))
		var lines []string
		var want []piece
		for i := range 8 {
			text, _ := json.Marshal(randomObject(random, 4)) // of plain values
			cut := 1 + random.IntN(len(text)-1)
			switch {
			case i > 0 && random.IntN(4) > 0:
				want = append(want, piece{string(text), int64(i + 1)})
			case i == 0 && random.IntN(2) == 0:
				text = text[cut:] // as after tail -c
			default:
				text = text[:cut]
			}
			lines = append(lines, string(text))
		}
		file := strings.Join(lines, "\n")
		got := split(t, strings.NewReader(file))
		for _, p := range want {
			if !slices.Contains(got, p) {
				t.Errorf("seed %d: %q lost line %d", seed, file, p.line)
				break
			}
		}
	}
}

func TestALiveLineIsNotKeptWaiting(t *testing.T) {
	for file, want := range map[string]int{
		"{}\n": 1, "{oops}\n": 1, "oops\n": 1, "[1,2]\n": 1, "[INFO] up\n": 1, "{\"a\":\n{}\n": 2, "{\"a\":1,\n{}\n": 2,
		"[{},{}]\n": 2, "[\n{},\n": 1, "{\n\"a\":1\n}": 1,
	} {
		silence := strings.NewReader("more")
		source, err := newReader(io.MultiReader(strings.NewReader(file), silence), format.JSON)
		got := 0
		if err == nil {
			err = source.read(func([]byte, int64) { got++ })
		}
		if err != nil || got != want || silence.Len() < len("more") {
			t.Errorf("%q gave %d records and %v, with %d bytes unread", file, got, err, silence.Len())
		}
	}
}

// Going back to each line in turn would not finish.
func TestEventsThatNeverCloseAreReadOnce(t *testing.T) {
	const lines = 300_000
	if got := split(t, strings.NewReader("[\n"+strings.Repeat("{\"a\":[\n", lines))); len(got) != lines || got[lines-1] != (piece{`{"a":[`, lines + 1}) {
		t.Errorf("got %d records", len(got))
	}
}

func FuzzSplitter(f *testing.F) {
	for _, seed := range []string{`[{"a":"\"},{"},1,[2]]`, "{\n \"a\": [\n{}\n{\"b\":\"x},\n[{}", "\uFEFF[{\"a:{\"b\":1}},\n[\n\"a\":1}]", "\uFEFF\xbb", "\uFEFF\xef"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, file string) {
		pieces, _ := drain(newSplitter(newWindow(strings.NewReader(file))))
		slowly, _ := drain(newSplitter(newWindow(iotest.OneByteReader(strings.NewReader(file)))))
		if !slices.Equal(pieces, slowly) {
			t.Fatalf("got %v at once, and %v slowly", pieces, slowly)
		}
		const separators = space + ",[]" + byteOrderMark
		rest := file
		for _, p := range pieces {
			for !strings.HasPrefix(rest, p.text) || strings.HasPrefix(rest, byteOrderMark) {
				next, size := utf8.DecodeRuneInString(rest)
				if !strings.ContainsRune(separators, next) {
					t.Fatalf("%q does not start with %q", rest, p.text)
				}
				rest = rest[size:]
			}
			rest = rest[len(p.text):]
		}
		if strings.Trim(rest, separators) != "" {
			t.Fatalf("%q is lost", rest)
		}
	})
}

func BenchmarkReaders(b *testing.B) {
	const event = `{"user_id":"ada","ts":"2026-03-01T10:09:15Z","type":"purchase","url":"https://shop.example/checkout","price":89.5}`
	for name, file := range map[string]string{
		"lines": strings.Repeat(event+"\n", 50_000),
		"array": "[" + strings.Repeat(event+",", 50_000) + "]",
	} {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(file)))
			for b.Loop() {
				source, err := newReader(strings.NewReader(file), format.JSON)
				for err == nil {
					err = source.read(func([]byte, int64) {})
				}
				if !errors.Is(err, io.EOF) {
					b.Fatal(err)
				}
			}
		})
	}
}
