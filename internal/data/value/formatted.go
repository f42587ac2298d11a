package value

import "strings"

// A string's Bits hold one of these flags if it is a number as a spreadsheet shows it. They are stored, and go on from
// the flags of text that was not UTF-8.
const (
	withDecimalPoint = hexadecimal + 1 + iota
	withDecimalComma
)

// Formatted returns a string that stays as it is written, such as "1.234,50", and reads as that number where a number
// is needed. decimalMark is a point or a comma. The caller has made sure that every other mark only groups digits.
func Formatted(text string, decimalMark byte) Value {
	if decimalMark == ',' {
		return Value{Kind: KindString, Bits: withDecimalComma, Text: text}
	}
	return Value{Kind: KindString, Bits: withDecimalPoint, Text: text}
}

// IsFormatted reports whether v is a string from Formatted.
func (v Value) IsFormatted() bool { return v.Kind == KindString && v.Bits >= withDecimalPoint }

// numberText returns the text of a string, as it is read where a number is needed.
func (v Value) numberText() string {
	if v.Bits < withDecimalPoint {
		return v.Text
	}
	return v.unformatted()
}

func (v Value) unformatted() string {
	decimalMark := '.'
	if v.Bits == withDecimalComma {
		decimalMark = ','
	}
	return strings.Map(func(r rune) rune {
		switch {
		case r == decimalMark:
			return '.'
		case strings.ContainsRune("0123456789+-eE", r):
			return r
		}
		return -1
	}, v.Text)
}

// A KeyTag is the byte that a stored key keeps of each part beside its text. It has the Kind, and above that the flag
// of a Formatted number.
type KeyTag byte

const keyFlagShift = 4

// KeyTagOf returns the tag of a value, given its Kind and its Bits.
func KeyTagOf(kind Kind, bits int64) KeyTag {
	if kind == KindString && bits >= withDecimalPoint {
		return KeyTag(kind) | KeyTag(bits)<<keyFlagShift
	}
	return KeyTag(kind)
}

// Kind returns the kind of the value.
func (t KeyTag) Kind() Kind { return Kind(t & (1<<keyFlagShift - 1)) }

// IsValid reports whether some value has the tag.
func (t KeyTag) IsValid() bool { return Kind(t) <= LastKind || t.isFormatted() }

func (t KeyTag) isFormatted() bool {
	return t == KeyTagOf(KindString, withDecimalPoint) || t == KeyTagOf(KindString, withDecimalComma)
}

// Value undoes AppendKey for a value with the tag.
func (t KeyTag) Value(text string) Value {
	if t.isFormatted() {
		return Value{Kind: KindString, Bits: int64(t >> keyFlagShift), Text: text}
	}
	return FromKey(Kind(t), text)
}
