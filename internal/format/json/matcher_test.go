package json

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/format"
)

func selectionOf(paths ...format.Path) *format.Selection {
	s := format.NewSelection()
	s.Object = true
	for i, path := range paths {
		s.Add(path, i)
	}
	return s
}

// checkMatchers holds both matchers to the scanner on each text. It returns how many texts matchAll has matched.
func checkMatchers(t *testing.T, l *locator, texts [][]byte) (matched int) {
	t.Helper()
	for _, text := range texts {
		plain := scanner{captures: make([]capture, l.wanted)}
		isValid := plain.document(text, Start(text), l.selection)
		for i, c := range plain.captures {
			if c.token == tokenAbsent {
				plain.captures[i] = capture{}
			}
		}

		matches := func(name string, matcher func(*edge, [][]byte, []capture, int) int) bool {
			captures := make([]capture, l.shapes.width)
			if matcher(l.shapes.start, [][]byte{text}, captures, len(captures)) == 0 {
				return false
			}
			if !isValid || !slices.Equal(captures[:l.wanted], plain.captures) {
				t.Fatalf("%s found %v in %q; the scanner says %t, %v", name, captures, text, isValid, plain.captures)
			}
			return true
		}
		matchesPortably := matches("matchAllPortable", matchAllPortable)
		if matches("matchAll", matchAll) {
			matched++
			if !matchesPortably {
				t.Fatalf("only matchAllPortable refuses %q", text)
			}
		}
	}
	return matched
}

// checkBatch holds a BatchReader to a new Reader for each text, which therefore uses the scanner.
func checkBatch(t *testing.T, r *BatchReader, texts [][]byte) {
	t.Helper()
	refusals := r.Read(texts)
	columns := column.New(r.locator.wanted)
	for i := range columns {
		r.AppendColumn(&columns[i], i)
	}

	plain := NewReader(r.locator.selection)
	for at, text := range texts {
		plain.locator.shapes.misses = maxLessons // It learns nothing.
		row := format.NewRow(len(columns), nil)
		if why := plain.Read(text, &row); why != nil {
			if len(refusals) == 0 || refusals[0].Row != at || *refusals[0].Why != *why {
				t.Fatalf("%q is not refused for %v", text, why)
			}
			refusals = refusals[1:]
		}
		for i, want := range row.Values {
			if got := columns[i].At(at); got != want || r.Has(at, i) != row.Seen[i] {
				t.Fatalf("capture %d of %q is %#v, want %#v", i, text, got, want)
			}
		}
	}
	if len(refusals) > 0 {
		t.Fatalf("%q is refused for %v", texts[refusals[0].Row], refusals[0].Why)
	}
}

// producer writes random objects from a few names and scalars, so that their shapes recur.
type producer struct {
	random         *rand.Rand
	names, scalars []string
	space, prefix  string
}

func newProducer(random *rand.Rand) producer {
	some := func(most int, all ...string) (chosen []string) {
		for range 1 + random.IntN(most) {
			chosen = append(chosen, all[random.IntN(len(all))])
		}
		return chosen
	}
	long := strings.Repeat("x", 20+random.IntN(80))
	return producer{
		random: random,
		names:  some(12, "a", "a", "b", "b", "c", "d", "d", "é", `\u00e9`, `\u0061`, "", long, "k#", "#", `\t#`),
		scalars: some(4, `#`, `-#`, `#.#`, `-0`, `0e-#`, `#E+1`, `#e0`, `true`, `false`, `null`, `NaN`, `-Infinity`,
			`""`, `"#"`, `"日本#"`, "\"\xe6\x97\"", "\"\xa5\"", `"`+long+`"`, `"`+long+`\"\\"`, `"\/\b\f\n\r\t"`,
			`"\uD83D\ude00\u00aF"`, `"\udead"`),
		space:  some(1, "", "", " ", "\r\n\t")[0],
		prefix: some(1, "", "", "", format.ByteOrderMark, "\x00\x00\x00\x00\x07")[0],
	}
}

// pick chooses a word, and puts a number of any length for each #.
func (p *producer) pick(words []string) string {
	word := words[p.random.IntN(len(words))]
	if !strings.Contains(word, "#") {
		return word
	}
	return strings.ReplaceAll(word, "#", fmt.Sprint(p.random.Uint64()>>p.random.IntN(64)))
}

func (p *producer) object(depth int) string {
	var members []string
	for range p.random.IntN(5 - depth) {
		members = append(members, `"`+p.pick(p.names)+`":`+p.space+p.value(depth+1))
	}
	return "{" + strings.Join(members, ","+p.space) + p.space + "}"
}

func (p *producer) value(depth int) string {
	switch choice := p.random.IntN(8); {
	case choice == 0 && depth < 4:
		return p.object(depth)
	case choice == 1 && depth < 4:
		var elements []string
		for range p.random.IntN(4) {
			elements = append(elements, p.value(depth+1))
		}
		return "[" + strings.Join(elements, p.space+",") + "]"
	}
	return p.pick(p.scalars)
}

// batch returns texts, up to half of which are damaged. What a text has lost at its end still follows it in memory.
func (p *producer) batch(rows int) (texts [][]byte) {
	for range rows {
		whole := p.prefix + p.object(0) + p.space
		switch p.random.IntN(8) {
		case 0:
			texts = append(texts, []byte(whole)[:p.random.IntN(len(whole))])
		case 1, 2, 3:
			texts = append(texts, Mutate(p.random, whole))
		default:
			texts = append(texts, []byte(whole))
		}
	}
	return texts
}

func TestBatchesAgreeWithTheScannerOnRandomShapes(t *testing.T) {
	selections := []*format.Selection{
		selectionOf(SamplePaths...),
		selectionOf(nil, SamplePaths[2]),
		selectionOf(SamplePaths[0]),
		selectionOf(),
	}
	texts := 0
	matched := 0
	for seed := range uint64(80) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			p := newProducer(rand.New(rand.NewPCG(seed, 0)))
			r := NewBatchReader(selections[seed%uint64(len(selections))])
			for range 25 {
				batch := p.batch(p.random.IntN(20))
				checkBatch(t, r, batch)
				matched += checkMatchers(t, &r.locator, batch)
				texts += len(batch)
			}
		})
	}
	if matched < texts/2 {
		t.Errorf("only %d of %d texts matched", matched, texts)
	}
}

// Every byte takes every place in each sort of scalar, so each of the assembly's classes of bytes is checked whole.
func TestMatchersAgreeWithTheScannerOnEveryByte(t *testing.T) {
	l := newLocator(selectionOf(SamplePaths[0]))
	l.locateOne([]byte(`{"a":1}`))
	for _, scalar := range []string{`"x\n\u00e9\u00e9"`, `-10.5e+3`, `0E1`, `true`, `false`, `null`, `NaN`} {
		for at := range scalar {
			for c := range 256 {
				text := []byte(`{"a":` + scalar + `}`)
				text[len(`{"a":`)+at] = byte(c)
				isValid := new(scanner).document(text, 0, nil)
				hasSpace := text[len(`{"a":`)] <= ' ' || text[len(text)-2] <= ' '
				if checkMatchers(t, &l, [][]byte{text}) == 0 && isValid && !hasSpace {
					t.Fatalf("%q does not match", text)
				}
			}
		}
	}
}

// The lines of the first argument teach the matcher its shapes.
func FuzzBatchAgreesWithTheScanner(f *testing.F) {
	for _, sample := range Samples {
		f.Add([]byte(strings.Join(Samples, "\n")), []byte(sample))
	}
	for seed := range uint64(8) {
		p := newProducer(rand.New(rand.NewPCG(seed, 0)))
		p.space = ""
		f.Add(bytes.Join(p.batch(30), []byte("\n")), bytes.Join(p.batch(3), []byte("\n")))
	}
	f.Fuzz(func(t *testing.T, first, second []byte) {
		r := NewBatchReader(selectionOf(SamplePaths...))
		for _, lines := range [][]byte{first, second} {
			texts := bytes.Split(lines, []byte("\n"))
			checkBatch(t, r, texts)
			checkMatchers(t, &r.locator, texts)
		}
	})
}

func TestAMapsNamesNeedNoLessons(t *testing.T) {
	l := newLocator(selectionOf(SamplePaths...))
	matched := 0
	for i := range 200 {
		texts := [][]byte{fmt.Appendf(nil, `{"k%04d":{"\t%d":[{"x":1}]},"a":%d,"b":{"c":2,"n%04d":3}}`, i, i, i, i)}
		matched += checkMatchers(t, &l, texts)
		l.locate(texts, nil)
	}
	if matched < 140 {
		t.Errorf("only %d of 200 texts matched", matched)
	}
}

func TestShapesAreBoundedAndMakeRoomForNewOnes(t *testing.T) {
	l := newLocator(selectionOf(SamplePaths[0]))
	wide := []byte(`{"a":1`)
	for i := range 3000 {
		wide = fmt.Appendf(wide, `,"%064d":0`, i)
	}
	l.locateOne(append(wide, '}'))
	if l.shapes.edges > maxEdges || l.shapes.placeBytes > maxPlaceBytes {
		t.Fatalf("there are %d edges, and %d bytes of places", l.shapes.edges, l.shapes.placeBytes)
	}

	texts := [][]byte{[]byte(`{"b":1,"c":2}`)}
	for range missesPerRound - 1 {
		l.locate(texts, nil)
	}
	if checkMatchers(t, &l, texts) != 0 {
		t.Fatal("the wide text has left room for another")
	}
	l.locate(texts, nil)
	if checkMatchers(t, &l, texts) != 1 {
		t.Error("the next round has not learnt the new shape")
	}
}
