package seeded

import (
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
)

func testCorpus() []input {
	return []input{
		{[]byte("\x03abc\x00"), `{"a":[1,2]}`, uint8(3), true, 1.5},
		{[]byte{}, "SELECT count(*) FROM t", uint8(255), false, -2.0},
	}
}

func mutations(seed uint64, corpus []input) (files []string) {
	m := newMutator(rand.New(rand.NewPCG(seed, 0)), corpus)
	for range 2000 {
		files = append(files, m.next().corpusFile())
	}
	return files
}

func TestTheSeedAloneFixesTheMutations(t *testing.T) {
	want := mutations(1, testCorpus())
	reversed := testCorpus()
	slices.Reverse(reversed)
	if !slices.Equal(mutations(1, reversed), want) {
		t.Error("the order of the corpus changes the mutations")
	}
	if slices.Equal(mutations(2, testCorpus()), want) {
		t.Error("another seed gives the same mutations")
	}

	slices.Sort(want)
	if distinct := len(slices.Compact(want)); distinct < 1000 {
		t.Errorf("only %d of 2000 mutations are distinct", distinct)
	}
}

func TestMutationsKeepTheTypesAndLeaveTheCorpusAlone(t *testing.T) {
	corpus := testCorpus()
	m := newMutator(rand.New(rand.NewPCG(1, 0)), corpus)
	for range 2000 {
		for i, arg := range m.next() {
			if reflect.TypeOf(arg) != reflect.TypeOf(corpus[0][i]) {
				t.Fatalf("argument %d has become a %T", i, arg)
			}
		}
	}
	if !reflect.DeepEqual(corpus, testCorpus()) {
		t.Errorf("the corpus has become %v", corpus)
	}
}

func TestAnInputIsWrittenAsGoReadsIt(t *testing.T) {
	const want = "go test fuzz v1\n[]byte(\"\\x00a\")\nstring(\"b\\n\")\nuint8(7)\n"
	if got := (input{[]byte("\x00a"), "b\n", uint8(7)}).corpusFile(); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
