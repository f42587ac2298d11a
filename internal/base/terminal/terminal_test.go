package terminal_test

import (
	"testing"

	"github.com/sessionizer/sessionizer/internal/base/terminal"
)

func TestPrintableEscapesWhatATerminalMightActOn(t *testing.T) {
	for text, want := range map[string]string{
		"Zoë 東京 \\n":      `Zoë 東京 \n`,
		"a\nb\r\tc":       `a\nb\r\tc`,
		"\x1b[2J\x7f":     `\u001b[2J\u007f`,
		"\u009b2J\u202e":  `\u009b2J\u202e`,
		"\U000e0001":      `\udb40\udc01`,
		"not UTF-8: \xff": "not UTF-8: \ufffd",
	} {
		if got := terminal.Printable(text); got != want {
			t.Errorf("%q gave %q, want %q", text, got, want)
		}
	}
}

func TestWidthCountsColumns(t *testing.T) {
	for text, want := range map[string]int{
		"":             0,
		"ada":          3,
		"Zoe\u0308":    3,
		"東京":           4,
		"\u2764\ufe0f": 2,
	} {
		if got := terminal.Width(text); got != want {
			t.Errorf("%q takes %d columns, want %d", text, got, want)
		}
	}
}

func TestClippedTextFitsAndIsMarked(t *testing.T) {
	for _, c := range []struct {
		text    string
		columns int
		want    string
	}{
		{"abc", 3, "abc"},
		{"abcd", 3, "ab…"},
		{"ab", 1, "…"},
		{"東京都", 5, "東京…"},
		{"東京都", 4, "東…"},
		{"e\u0308e\u0308e\u0308", 2, "e\u0308…"},
	} {
		if got := terminal.Clip(c.text, c.columns); got != c.want {
			t.Errorf("%q in %d columns is %q, want %q", c.text, c.columns, got, c.want)
		}
	}
}
