package format

import (
	"bytes"
	"unicode/utf16"

	"github.com/sessionizer/sessionizer/internal/data/value"
)

// nonFinite has the words that Python and Jackson write for floats that JSON lacks. They read as null.
var nonFinite = [...]string{"NaN", "Infinity", "-Infinity"}

// nonFiniteLength returns that of the word that starts data, or 0.
func nonFiniteLength(data []byte) int {
	for _, word := range nonFinite {
		if bytes.HasPrefix(data, []byte(word)) {
			return len(word)
		}
	}
	return 0
}

// repairComposite makes valid JSON of a compact object or array that the scanner has passed with flaws.
// Its text is new.
func repairComposite(compact string) value.Value {
	text, repaired := value.Repair(compact)
	json := make([]byte, 0, len(text))
	quoted := false
	for rest := value.Bytes(text); len(rest) > 0; {
		size := 1
		switch {
		case rest[0] == '"':
			quoted = !quoted
		case rest[0] == '\\':
			var r rune
			r, size = readEscape(rest)
			if utf16.IsSurrogate(r) {
				json = append(json, value.Replacement...)
				rest = rest[size:]
				repaired = true
				continue
			}
		case !quoted && nonFiniteLength(rest) > 0:
			json = append(json, Null...)
			rest = rest[nonFiniteLength(rest):]
			continue
		}
		json = append(json, rest[:size]...)
		rest = rest[size:]
	}
	return value.JSON(value.Borrow(json)).RepairedIf(repaired)
}
