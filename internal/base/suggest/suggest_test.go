package suggest_test

import (
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/base/suggest"
)

func TestOnlyACloseNameIsSuggested(t *testing.T) {
	known := []string{"sum", "min", "max", "count", "SESSION", "e"}
	for name, want := range map[string]string{
		"cuont":  "count", // a swap is one edit
		"counts": "count",
		"sesion": "SESSION",
		"MAX":    "max",
		"mix":    "min", // as close as max, and earlier
		"median": "",
		"x":      "", // no letter of e would be left
		"":       "",
	} {
		got, found := suggest.Nearest(name, known)
		if got != want || found != (want != "") {
			t.Errorf("%q gave %q, %v, want %q", name, got, found, want)
		}
	}
}

func TestAHintEndsAMessageOrIsEmpty(t *testing.T) {
	known := []string{"replay"}
	if got := suggest.Hint("replya", known); got != "; did you mean replay?" {
		t.Errorf("a close name gave %q", got)
	}
	if got := suggest.Hint("replya", nil); got != "" {
		t.Errorf("no known names gave %q", got)
	}
	if got := suggest.Hint(strings.Repeat("replay", 1<<20), known); got != "" {
		t.Errorf("a huge name gave %q", got)
	}
}
