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

// appendUnescaped decodes the inside of a valid JSON string. Half a surrogate
// pair is encoded like any other code point, so that two strings that differ
// only there stay different, and come out as they came in.
func appendUnescaped(dst, text []byte) []byte {
	for {
		i := bytes.IndexByte(text, '\\')
		if i < 0 {
			return append(dst, text...)
		}
		dst = append(dst, text[:i]...)
		if letter := text[i+1]; letter != 'u' {
			dst, text = append(dst, escapeMeanings[strings.IndexByte(escapeLetters, letter)]), text[i+2:]
			continue
		}
		r := hexRune(text[i+2:])
		text = text[i+6:]
		if utf16.IsSurrogate(r) && bytes.HasPrefix(text, []byte(`\u`)) {
			if pair := utf16.DecodeRune(r, hexRune(text[2:])); pair != utf8.RuneError {
				r, text = pair, text[6:]
			}
		}
		if utf16.IsSurrogate(r) {
			dst = append(dst, 0xED, 0x80|byte(r>>6)&0x3F, 0x80|byte(r)&0x3F)
		} else {
			dst = utf8.AppendRune(dst, r)
		}
	}
}
