package value

import (
	"encoding/hex"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
)

// The text of every value is UTF-8. Where the input's was not, the value's Bits say so. They are stored.
const (
	// repaired means that U+FFFD stands for bytes that are lost, so different inputs may give this text.
	repaired = 1
	// hexadecimal means that the text spells a Kafka key's or a header's bytes.
	hexadecimal = 2
)

// Replacement is U+FFFD.
const Replacement = string(utf8.RuneError)

// Repair returns text with U+FFFD for each sequence that is not UTF-8, and whether there was any.
func Repair(text string) (string, bool) {
	if utf8.ValidString(text) {
		return text, false
	}
	text, _ = unicode.UTF8.NewDecoder().String(text) // it replaces, and never fails
	return text, true
}

// FromUTF8 returns text that should be UTF-8 as a string.
func FromUTF8(text string) Value {
	text, changed := Repair(text)
	return String(text).RepairedIf(changed)
}

// HasText reports whether v is a string, an object or an array.
func (v Value) HasText() bool { return v.Kind == KindString || v.Kind == KindJSON }

// Repaired returns a string, an object or an array with the note that bytes are lost in it.
func (v Value) Repaired() Value {
	v.Bits = repaired
	return v
}

// RepairedIf returns v with that note if bytes are lost, and otherwise as it is.
func (v Value) RepairedIf(lost bool) Value {
	if lost {
		return v.Repaired()
	}
	return v
}

// IsRepaired reports whether v has that note.
func (v Value) IsRepaired() bool { return v.Bits == repaired && v.HasText() }

// FromRepaired is for a value that is taken from one that IsRepaired. It has the note if it has a U+FFFD.
func (v Value) FromRepaired() Value {
	return v.RepairedIf(v.HasText() && strings.Contains(v.Text, Replacement))
}

// FromBytes returns bytes that need not be text as a string, in hexadecimal unless they are UTF-8.
func FromBytes(raw string) Value {
	if utf8.ValidString(raw) {
		return String(raw)
	}
	return Value{Kind: KindString, Bits: hexadecimal, Text: hex.EncodeToString(Bytes(raw))}
}

// ValidWithSurrogates is utf8.Valid, but allows the three bytes for half a surrogate pair that
// strings in a checkpoint of version 1 may have.
func ValidWithSurrogates(text string) bool {
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		if r == utf8.RuneError && size == 1 {
			size = 3
			if !startsWithSurrogate(text) {
				return false
			}
		}
		text = text[size:]
	}
	return true
}

func startsWithSurrogate(text string) bool {
	return len(text) >= 3 && text[0] == 0xED && text[1]&0xE0 == 0xA0 && text[2]&0xC0 == 0x80
}

// IsBinary reports whether FromBytes has spelt v in hexadecimal.
func (v Value) IsBinary() bool { return v.Bits == hexadecimal && v.Kind == KindString }

// AppendKey writes the bytes by which keys compare: the text, or the bytes that it spells.
func (v Value) AppendKey(dst []byte) []byte {
	if v.IsBinary() {
		dst, _ = hex.AppendDecode(dst, Bytes(v.Text)) // FromBytes has written it
		return dst
	}
	return v.AppendText(dst)
}

// Raw returns a binary value as a string of its bytes, which no column may hold. Any other stays as it is.
func (v Value) Raw() Value {
	if v.IsBinary() {
		return String(Borrow(v.AppendKey(nil)))
	}
	return v
}
