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
