// Package seeded extends a fuzz target's seed corpus with reproducible mutations.
//
// No test imports the package. The command test/fuzz redirects a target's calls of f.Add and f.Fuzz to
// it. The mutations depend only on the seed, the target's name and the corpus. The package imports only
// the standard library, so that any package's tests can use it without an import cycle.
package seeded

import (
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"os"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// The environment variables that give the seed, and the number of mutations for each target.
const (
	SeedVariable      = "TEST_FUZZ_SEED"
	MutationsVariable = "TEST_FUZZ_MUTATIONS"
)

// input is the arguments of one call of a fuzz function, after its *testing.T.
type input []any

// corpora holds what each target has added. Targets run one at a time.
var corpora = map[*testing.F][]input{}

// Add stands in for f.Add.
func Add(f *testing.F, args ...any) {
	f.Helper()
	f.Add(args...)
	corpora[f] = append(corpora[f], args)
}

// Fuzz stands in for f.Fuzz. It adds the mutations, and logs the input of any call that fails.
func Fuzz(f *testing.F, function any) {
	f.Helper()
	corpus := corpora[f]
	if len(corpus) == 0 {
		f.Fatal("the target adds no seed to mutate")
	}

	name := fnv.New64a()
	name.Write([]byte(f.Name()))
	m := newMutator(rand.New(rand.NewPCG(number(f, SeedVariable), name.Sum64())), corpus)
	for range number(f, MutationsVariable) {
		f.Add(m.next()...)
	}
	f.Fuzz(logFailures(function))
}

func number(f *testing.F, variable string) uint64 {
	n, err := strconv.ParseUint(os.Getenv(variable), 10, 64)
	if err != nil {
		f.Fatalf("%s: %v", variable, err)
	}
	return n
}

// logFailures wraps a fuzz function, so that a call which fails or panics logs its input.
func logFailures(function any) any {
	original := reflect.ValueOf(function)
	return reflect.MakeFunc(original.Type(), func(args []reflect.Value) []reflect.Value {
		t := args[0].Interface().(*testing.T)
		var in input
		for _, arg := range args[1:] {
			in = append(in, arg.Interface())
		}
		in = in.clone() // The function may write to its arguments.

		returned := false
		defer func() {
			if t.Failed() || !returned && !t.Skipped() {
				target, _, _ := strings.Cut(t.Name(), "/")
				t.Logf("to keep the input, save this as a file in testdata/fuzz/%s:\n%s", target, in.corpusFile())
			}
		}()
		results := original.Call(args)
		returned = true
		return results
	}).Interface()
}

func (in input) clone() input {
	in = slices.Clone(in)
	for i, arg := range in {
		if data, ok := arg.([]byte); ok {
			in[i] = slices.Clone(data)
		}
	}
	return in
}

// corpusFile returns the input in the format of the files under testdata/fuzz.
func (in input) corpusFile() string {
	var file strings.Builder
	file.WriteString("go test fuzz v1\n")
	for _, arg := range in {
		switch arg := arg.(type) {
		case []byte:
			fmt.Fprintf(&file, "[]byte(%q)\n", arg)
		case string:
			fmt.Fprintf(&file, "string(%q)\n", arg)
		default:
			fmt.Fprintf(&file, "%[1]T(%[1]v)\n", arg)
		}
	}
	return file.String()
}
