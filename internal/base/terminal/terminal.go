// Package terminal makes events' text safe to show, and measures it.
package terminal

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf16"

	"golang.org/x/text/width"
)

// Printable writes each character that a terminal might act on as JSON's escape for it.
// Bytes that are not UTF-8 become U+FFFD.
func Printable(text string) string {
	var out strings.Builder
	out.Grow(len(text))
	for _, r := range text {
		if unicode.IsGraphic(r) {
			out.WriteRune(r)
		} else if i := strings.IndexRune("\n\r\t", r); i >= 0 {
			out.WriteString(`\` + "nrt"[i:i+1])
		} else {
			for _, unit := range utf16.AppendRune(nil, r) {
				fmt.Fprintf(&out, `\u%04x`, unit)
			}
		}
	}
	return out.String()
}

// runeWidth returns how many places of a terminal a printable character takes.
func runeWidth(r rune) int {
	const asEmoji = '\ufe0f' // widens the character before it
	switch {
	case r <= unicode.MaxASCII || r == asEmoji:
		return 1
	case unicode.In(r, unicode.Mn, unicode.Me):
		return 0
	}
	if kind := width.LookupRune(r).Kind(); kind == width.EastAsianWide || kind == width.EastAsianFullwidth {
		return 2
	}
	return 1
}

// Width returns how many places printable text takes.
func Width(text string) (places int) {
	for _, r := range text {
		places += runeWidth(r)
	}
	return places
}

// Clip cuts printable text to so many places, one or more, and marks the cut.
func Clip(text string, places int) string {
	used := 0
	cut := 0
	for i, r := range text {
		if used < places {
			cut = i
		}
		used += runeWidth(r)
		if used > places {
			return text[:cut] + "…"
		}
	}
	return text
}
