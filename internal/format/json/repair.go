package json

import (
	"bytes"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
)

// nonFiniteWords are what Python and Jackson write for the floats that JSON lacks. They read as null.
var nonFiniteWords = [...]string{"NaN", "Infinity", "-Infinity"}

// nonFiniteLength returns the length of the non-finite word that starts data, or 0 if there is none.
func nonFiniteLength(data []byte) int {
	for _, word := range nonFiniteWords {
		if bytes.HasPrefix(data, []byte(word)) {
			return len(word)
		}
	}
	return 0
}

// mayNeedRepair reports whether a scanned text may hold what JSON forbids and readers accept: one of nonFiniteWords,
// half a surrogate pair, or bytes that are not UTF-8.
func mayNeedRepair(text string) bool {
	for _, sign := range [...]string{"NaN", "Infinity", `\ud`, `\uD`} {
		if strings.IndexByte(text, sign[0]) >= 0 && strings.Contains(text, sign) {
			return true
		}
	}
	return !utf8.ValidString(text)
}

// repairComposite makes valid JSON of a compact object or array that the scanner has accepted.
// The result does not share memory with its argument.
func repairComposite(compact string) value.Value {
	text, repaired := value.Repair(compact)
	valid := make([]byte, 0, len(text))
	inString := false
	for rest := value.Bytes(text); len(rest) > 0; {
		size := 1
		replacement := ""
		switch {
		case rest[0] == '"':
			inString = !inString
		case rest[0] == '\\':
			var r rune
			r, size = format.ReadEscape(rest)
			if utf16.IsSurrogate(r) {
				replacement = value.Replacement
				repaired = true
			}
		case !inString && nonFiniteLength(rest) > 0:
			size = nonFiniteLength(rest)
			replacement = format.Null
		}

		if replacement != "" {
			valid = append(valid, replacement...)
		} else {
			valid = append(valid, rest[:size]...)
		}
		rest = rest[size:]
	}
	return value.JSON(value.Borrow(valid)).RepairedIf(repaired)
}
