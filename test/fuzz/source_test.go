package main

import (
	"slices"
	"testing"
)

func TestTargetsAreFoundAndOnlyTheirCallsAreRedirected(t *testing.T) {
	const source = `package p
func addSeeds(fuzzer *testing.F) { fuzzer.Add(more...) }
func FuzzParse(f *testing.F) {
	f.Add("a", 1)
	set.Add(2)
	f.Fuzz(check)
}
func FuzzyMatch(f *filter) { f.Add(3) }
`
	const want = `package p` + seededImport + `
func addSeeds(fuzzer *testing.F) { seededfuzz.Add(fuzzer, more...) }
func FuzzParse(f *testing.F) {
	seededfuzz.Add(f, "a", 1)
	set.Add(2)
	seededfuzz.Fuzz(f, check)
}
func FuzzyMatch(f *filter) { f.Add(3) }
`
	var file fuzzFile
	if err := file.parse([]byte(source)); err != nil {
		t.Fatal(err)
	}
	if !slices.Equal(file.targets, []string{"FuzzParse"}) {
		t.Errorf("the targets are %q", file.targets)
	}
	if string(file.seededSource) != want {
		t.Errorf("the seeded source is:\n%s", file.seededSource)
	}
}
