package format

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"math/bits"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/sessionizer/sessionizer/internal/data/value"
)

// This file reads JSON strings, for Parts and for the scanner of package json.

// EscapeLetters lists the characters that may follow a backslash, apart from u.
const EscapeLetters = `"\/bfnrt`

// escapeMeanings has the byte that each of EscapeLetters stands for.
const escapeMeanings = "\"\\/\b\f\n\r\t"

// SkipPlain returns the index of the first quote, backslash, control character or non-ASCII byte from data[i] on.
// If there is none, it returns len(data), or i if that is greater.
func SkipPlain(data []byte, i int) int {
	const ones = 0x0101010101010101
	for ; i+8 <= len(data); i += 8 {
		// Each term sets the top bit of a special byte, and of no byte before it.
		// Flipping bit 1 moves the quote next to the control characters.
		word := binary.LittleEndian.Uint64(data[i : i+8])
		quoteOrControl := word ^ ones*0x02 - ones*0x21
		backslash := word ^ ones*'\\' - ones
		if special := (quoteOrControl | backslash | word) & (ones * 0x80); special != 0 {
			return i + bits.TrailingZeros64(special)/8
		}
	}
	for i < len(data) && int8(data[i]) >= ' ' && data[i] != '"' && data[i] != '\\' {
		i++
	}
	return i
}

// ClosingQuote returns the index of the quote that ends the string which opens at text[opening].
// It returns len(text) or more if the string does not end.
func ClosingQuote(text []byte, opening int) int {
	i := SkipPlain(text, opening+1)
	for i < len(text) && text[i] != '"' {
		if text[i] == '\\' {
			i++
		}
		i = SkipPlain(text, i+1)
	}
	return i
}

// Unquote decodes a valid JSON string. It copies the text only if the string has an escape.
func Unquote(quoted string) string {
	text := quoted[1 : len(quoted)-1]
	if strings.IndexByte(text, '\\') < 0 {
		return text
	}
	unescaped, _ := AppendUnescaped(nil, value.Bytes(text))
	return value.Borrow(unescaped)
}

// AppendUnescaped decodes the text between the quotes of a valid JSON string. Half a surrogate pair becomes U+FFFD,
// and repaired reports whether that happened.
func AppendUnescaped(dst, text []byte) (_ []byte, repaired bool) {
	for {
		i := bytes.IndexByte(text, '\\')
		if i < 0 {
			return append(dst, text...), repaired
		}

		r, size := ReadEscape(text[i:])
		if utf16.IsSurrogate(r) {
			repaired = true
		}
		dst = append(dst, text[:i]...)
		dst = utf8.AppendRune(dst, r)
		text = text[i+size:]
	}
}

// ReadEscape reads the valid escape that starts text, or the two escapes of a surrogate pair.
// It returns half a pair as it is.
func ReadEscape(text []byte) (r rune, size int) {
	const codeBytes = len(`\u0000`)
	if letter := text[1]; letter != 'u' {
		return rune(escapeMeanings[strings.IndexByte(EscapeLetters, letter)]), len(`\n`)
	}

	r = HexRune(text[len(`\u`):])
	next := text[codeBytes:]
	if utf16.IsSurrogate(r) && bytes.HasPrefix(next, []byte(`\u`)) {
		low := HexRune(next[len(`\u`):])
		if pair := utf16.DecodeRune(r, low); pair != utf8.RuneError {
			return pair, 2 * codeBytes
		}
	}
	return r, codeBytes
}

// HexRune reads the four hexadecimal digits that start text, or returns -1.
func HexRune(text []byte) rune {
	if len(text) < 4 {
		return -1
	}
	var code [2]byte
	if _, err := hex.Decode(code[:], text[:4]); err != nil {
		return -1
	}
	return rune(code[0])<<8 | rune(code[1])
}
