package value

import (
	"encoding/hex"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
)

// The text of every value is UTF-8. If the input was not, the value's Bits hold one of these flags, which are stored.
const (
	// repaired means that U+FFFD stands for bytes that are lost, so different inputs may give the same text.
	repaired = 1
	// hexadecimal means that the text is the bytes of a Kafka key or header, written in hexadecimal.
	hexadecimal = 2
)

// Replacement is U+FFFD, the character that stands for bytes that are not UTF-8.
const Replacement = string(utf8.RuneError)

// Repair replaces each sequence that is not UTF-8 with U+FFFD, and reports whether it replaced any.
func Repair(text string) (string, bool) {
	if utf8.ValidString(text) {
		return text, false
	}
	text, _ = unicode.UTF8.NewDecoder().String(text) // it replaces, and never fails
	return text, true
}

// FromUTF8 returns a string value of text that should be UTF-8, and repairs the text if it is not.
func FromUTF8(text string) Value {
	text, changed := Repair(text)
	return String(text).RepairedIf(changed)
}

// Repaired returns v, which is a string, an object or an array, flagged as having lost bytes.
func (v Value) Repaired() Value {
	v.Bits = repaired
	return v
}

// RepairedIf returns v.Repaired() if lost is true, and otherwise v.
func (v Value) RepairedIf(lost bool) Value {
	if lost {
		return v.Repaired()
	}
	return v
}

// IsRepaired reports whether v is flagged as having lost bytes.
func (v Value) IsRepaired() bool { return v.Bits == repaired && v.HasText() }

// FromRepaired flags v, which was taken from a repaired value, if a U+FFFD has come through into its text.
func (v Value) FromRepaired() Value {
	return v.RepairedIf(v.HasText() && strings.Contains(v.Text, Replacement))
}

// FromBytes returns a string value of arbitrary bytes. Bytes that are not UTF-8 are written in hexadecimal.
func FromBytes(raw string) Value {
	if utf8.ValidString(raw) {
		return String(raw)
	}
	return Value{Kind: KindString, Bits: hexadecimal, Text: hex.EncodeToString(Bytes(raw))}
}

// ValidWithSurrogates is like utf8.ValidString, but allows the three-byte form of half a surrogate pair, which
// strings in a checkpoint of version 1 may hold.
func ValidWithSurrogates(text string) bool {
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		if r == utf8.RuneError && size == 1 {
			if !startsWithSurrogate(text) {
				return false
			}
			size = surrogateBytes
		}
		text = text[size:]
	}
	return true
}

const surrogateBytes = 3

func startsWithSurrogate(text string) bool {
	return len(text) >= surrogateBytes && text[0] == 0xED && text[1]&0xE0 == 0xA0 && text[2]&0xC0 == 0x80
}

// IsBinary reports whether v is a string that FromBytes has written in hexadecimal.
func (v Value) IsBinary() bool { return v.Bits == hexadecimal && v.Kind == KindString }

// AppendKey appends the bytes by which keys compare: the original bytes of a binary value, and otherwise the text.
func (v Value) AppendKey(dst []byte) []byte {
	if v.IsBinary() {
		dst, _ = hex.AppendDecode(dst, Bytes(v.Text)) // FromBytes writes valid hexadecimal
		return dst
	}
	return v.AppendText(dst)
}

// Raw returns a binary value as a string of its original bytes, and any other value as it is. Such a string is not
// UTF-8, so it must not be put in a column.
func (v Value) Raw() Value {
	if v.IsBinary() {
		return String(Borrow(v.AppendKey(nil)))
	}
	return v
}
