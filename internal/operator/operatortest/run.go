package operatortest

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

var rewrite = flag.Bool("rewrite", false, "regenerate the output in the scripts of testdata")

// RunScripts runs the scripts in the package's testdata/*.txt, each file as a subtest.
func RunScripts(t *testing.T, factory Factory) {
	for _, path := range scriptFiles(t) {
		t.Run(filepath.Base(path), func(t *testing.T) {
			lines := readLines(t, path)
			got := regenerate(t, lines, factory)
			if !*rewrite {
				SameLines(t, got, lines)
				return
			}
			if err := os.WriteFile(path, []byte(strings.Join(got, "\n")), 0o600); err != nil {
				t.Fatal(err)
			}
		})
	}
}

// Run runs one script in every variant, and returns its results. It serves scripts that a test generates.
func Run(t testing.TB, factory Factory, lines []string) []Result {
	t.Helper()
	return runOnly(t, factory, lines).results
}

// Transcript is like Run, but returns the lines that the script prints, and then a line for each refused event.
func Transcript(t testing.TB, factory Factory, lines []string) []string {
	t.Helper()
	d := runOnly(t, factory, lines)
	transcript := d.printed
	for _, line := range slices.Sorted(maps.Keys(d.refusals)) {
		transcript = append(transcript, lines[line]+": "+strings.Join(d.refusals[line], ", "))
	}
	return transcript
}

func runOnly(t testing.TB, factory Factory, lines []string) *driver {
	t.Helper()
	scripts := mustParse(t, lines)
	if len(scripts) != 1 {
		t.Fatalf("there are %d scripts, want 1", len(scripts))
	}
	return runVariants(t, scripts[0], factory)
}

// SameLines fails the test at the first line that differs.
func SameLines(t testing.TB, got, want []string) {
	t.Helper()
	if difference := firstDifference(got, want); difference != "" {
		t.Fatal(difference)
	}
}

func firstDifference(got, want []string) string {
	lineAt := func(lines []string, i int) string {
		if i >= len(lines) {
			return "(the end)"
		}
		return lines[i]
	}
	for i := range max(len(got), len(want)) {
		if lineAt(got, i) != lineAt(want, i) {
			return fmt.Sprintf("line %d differs\n got: %s\nwant: %s", i+1, lineAt(got, i), lineAt(want, i))
		}
	}
	return ""
}

func scriptFiles(t testing.TB) []string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join("testdata", "*.txt"))
	if err != nil || len(paths) == 0 {
		t.Fatalf("found no scripts: %v", err)
	}
	return paths
}

func readLines(t testing.TB, path string) []string {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return strings.Split(string(content), "\n")
}

func mustParse(t testing.TB, lines []string) []*script {
	t.Helper()
	scripts, err := parseScripts(lines)
	if err != nil {
		t.Fatal(err)
	}
	return scripts
}

// regenerate runs a file's scripts, and returns the file's lines with the output that the steps printed.
func regenerate(t testing.TB, lines []string, factory Factory) []string {
	printedBy := map[int][]string{} // by line
	for _, s := range mustParse(t, lines) {
		d := newDriver(t, s.config, factory, stepByStep)
		for _, each := range s.steps {
			before := len(d.printed)
			d.do(each)
			printedBy[each.line] = slices.Concat(d.refusals[each.line], d.printed[before:])
		}
		runVariants(t, s, factory)
	}

	var regenerated []string
	for i, line := range lines {
		if strings.HasPrefix(line, outputPrefix) {
			continue
		}
		regenerated = append(regenerated, line)
		for _, printed := range printedBy[i] {
			regenerated = append(regenerated, outputPrefix+printed)
		}
	}
	return regenerated
}

// runVariants checks that every variant agrees with stepByStep, and returns the driver of stepByStep.
func runVariants(t testing.TB, s *script, factory Factory) *driver {
	t.Helper()
	want := newDriver(t, s.config, factory, stepByStep)
	want.run(s.steps)

	for _, v := range allVariants() {
		got := newDriver(t, s.config, factory, v)
		got.run(s.steps)
		gotLines := got.printed
		wantLines := want.printed
		if v.restore == acrossRescales { // a rescale keeps the order only of each key's results
			gotLines = got.printedByKey()
			wantLines = want.printedByKey()
		}
		if difference := firstDifference(gotLines, wantLines); difference != "" {
			got.fatalf("in the output of the script at line %d, %s", s.line+1, difference)
		}
		if !maps.EqualFunc(got.refusals, want.refusals, slices.Equal) {
			got.fatalf("the script at line %d refuses %v, want %v", s.line+1, got.refusals, want.refusals)
		}
	}
	return want
}

// printedByKey returns the printed lines in the order of their first words, which for a result is the key.
func (d *driver) printedByKey() []string {
	return slices.SortedStableFunc(slices.Values(d.printed), func(a, b string) int {
		firstWord := func(line string) string { return strings.TrimSuffix(strings.Fields(line)[0], ":") }
		return strings.Compare(firstWord(a), firstWord(b))
	})
}
