// Package parsetest checks that the errors of the parser and the planner point at the right text. Only tests import it.
package parsetest

import (
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/sql/parse"
)

// Mistake is a wrong query, with what its error must say.
type Mistake struct {
	// Marked is the query, in which « and » surround the text that the error must point at.
	Marked string
	// Says is a part of the error's message.
	Says string
}

// ReadMistakes reads a file in which each mistake is two lines: the marked query, and what its error says. Blank lines
// and lines that start with # are skipped.
func ReadMistakes(t testing.TB, path string) []Mistake {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}

	var lines []string
	for line := range strings.Lines(string(text)) {
		line = strings.TrimSpace(line)
		if line != "" && !strings.HasPrefix(line, "#") {
			lines = append(lines, line)
		}
	}
	if len(lines) == 0 || len(lines)%2 != 0 {
		t.Fatalf("%s has %d lines, and each mistake needs two", path, len(lines))
	}

	var mistakes []Mistake
	for pair := range slices.Chunk(lines, 2) {
		mistakes = append(mistakes, Mistake{Marked: pair[0], Says: pair[1]})
	}
	return mistakes
}

// SQL returns the query without its marks.
func (m Mistake) SQL() string { return strings.NewReplacer("«", "", "»", "").Replace(m.Marked) }

// Check fails the test unless err is the error that the mistake should give.
func (m Mistake) Check(t testing.TB, err error) {
	t.Helper()
	got, ok := errors.AsType[*parse.Error](err)
	if !ok {
		t.Errorf("%s gave %v", m.Marked, err)
		return
	}

	sql := got.At.Text.SQL
	marked := sql[:got.At.Start] + "«" + got.At.String() + "»" + sql[got.At.End:]
	if marked != m.Marked || !strings.Contains(got.Message, m.Says) {
		t.Errorf("\n got %s: %s\nwant %s: %s", marked, got.Message, m.Marked, m.Says)
	}
}
