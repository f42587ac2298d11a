package format

import (
	"bytes"
	"encoding/hex"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// The one-letter escapes of JSON, and what each stands for.
const (
	escapeLetters  = `"\/bfnrt`
	escapeMeanings = "\"\\/\b\f\n\r\t"
)

// hexRune reads four hexadecimal digits, or returns -1.
func hexRune(text []byte) rune {
	var code [2]byte
	if len(text) < 4 {
		return -1
	}
	if _, err := hex.Decode(code[:], text[:4]); err != nil {
		return -1
	}
	return rune(code[0])<<8 | rune(code[1])
}

// readEscape reads the valid escape that starts text, or the two that are a surrogate pair.
// Half a pair is returned as it is.
func readEscape(text []byte) (r rune, size int) {
	const codeBytes = len(`\u0000`)
	if letter := text[1]; letter != 'u' {
		return rune(escapeMeanings[strings.IndexByte(escapeLetters, letter)]), len(`\n`)
	}
	r = hexRune(text[len(`\u`):])
	if next := text[codeBytes:]; utf16.IsSurrogate(r) && bytes.HasPrefix(next, []byte(`\u`)) {
		if pair := utf16.DecodeRune(r, hexRune(next[len(`\u`):])); pair != utf8.RuneError {
			return pair, 2 * codeBytes
		}
	}
	return r, codeBytes
}

// appendUnescaped decodes the inside of a valid JSON string. Half a surrogate pair
// becomes U+FFFD, and it reports whether there was one.
func appendUnescaped(dst, text []byte) (_ []byte, repaired bool) {
	for {
		i := bytes.IndexByte(text, '\\')
		if i < 0 {
			return append(dst, text...), repaired
		}
		r, size := readEscape(text[i:])
		dst = append(dst, text[:i]...)
		dst = utf8.AppendRune(dst, r)
		repaired = repaired || utf16.IsSurrogate(r)
		text = text[i+size:]
	}
}
