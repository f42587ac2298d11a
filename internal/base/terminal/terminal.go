// Package terminal makes text from events safe to show on a terminal, and measures it in columns. Callers pass text
// through Printable before they measure or clip it.
package terminal

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf16"

	"golang.org/x/text/width"
)

// Printable replaces each character that a terminal might act on with JSON's escape for that character. Bytes that
// are not UTF-8 become U+FFFD.
func Printable(text string) string {
	var out strings.Builder
	out.Grow(len(text))
	for _, r := range text {
		switch {
		case unicode.IsGraphic(r):
			out.WriteRune(r)
		case r == '\n':
			out.WriteString(`\n`)
		case r == '\r':
			out.WriteString(`\r`)
		case r == '\t':
			out.WriteString(`\t`)
		default:
			for _, unit := range utf16.AppendRune(nil, r) {
				fmt.Fprintf(&out, `\u%04x`, unit)
			}
		}
	}
	return out.String()
}

// runeWidth returns how many columns a printable character takes.
func runeWidth(r rune) int {
	const emojiSelector = '\ufe0f' // widens the character before it
	if r <= unicode.MaxASCII || r == emojiSelector {
		return 1
	}
	if unicode.In(r, unicode.Mn, unicode.Me) {
		return 0 // a combining mark
	}
	if kind := width.LookupRune(r).Kind(); kind == width.EastAsianWide || kind == width.EastAsianFullwidth {
		return 2
	}
	return 1
}

// Width returns how many columns printable text takes.
func Width(text string) (columns int) {
	for _, r := range text {
		columns += runeWidth(r)
	}
	return columns
}

// Clip shortens printable text to a number of columns, which must be at least 1. An ellipsis marks the cut.
func Clip(text string, columns int) string {
	used := 0
	cut := 0 // the end of the longest prefix that leaves a column for the ellipsis
	for i, r := range text {
		if used < columns {
			cut = i
		}
		used += runeWidth(r)
		if used > columns {
			return text[:cut] + "…"
		}
	}
	return text
}
