package value

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/sessionizer/sessionizer/internal/data/decimal"
)

// This file orders arrays and objects by their parts. A part's sort does not depend on the part that it is compared
// with, so the order is total. A string that reads as a number or a time, as a cell of CSV may, is of that sort.

// partRank orders the sorts of part.
type partRank uint8

const (
	endRank partRank = iota // the end of an array or an object, so that the shorter comes first
	boolRank
	numberRank
	timeRank
	textRank
	arrayRank
	objectRank
	nullRank
)

// CompareText orders two values that have text: strings by their bytes, and arrays and objects by their parts.
func CompareText(a, b Value) int {
	switch {
	case a.Kind == KindJSON && b.Kind == KindJSON:
		return CompareJSON(a.Text, b.Text)
	case a.Kind != b.Kind && a.Text != "" && b.Text != "":
		return cmp.Or(cmp.Compare(a.Text[0], b.Text[0]), cmp.Compare(a.Kind, b.Kind))
	}
	return strings.Compare(a.Text, b.Text)
}

// CompareJSON orders two valid JSON values by the first part in which they differ. Null is equal to null, and comes
// last. An object's members count in the order in which they are written.
func CompareJSON(a, b string) int {
	order, _ := compareInStep(a, b)
	return order
}

// compareComposites is CompareJSON, except that objects which differ only in the order of their members are equal.
// That is no total order, so nothing can be sorted by it.
func compareComposites(a, b string) int {
	order, byName := compareInStep(a, b)
	if byName && CompareJSON(SortMembers(a), SortMembers(b)) == 0 {
		return 0
	}
	return order
}

// compareInStep compares JSON token by token. It also reports whether the name of a member has decided the order.
func compareInStep(a, b string) (order int, byName bool) {
	for a != "" && b != "" {
		var x, y string
		x, a = cutToken(a)
		y, b = cutToken(b)
		if x == y {
			continue
		}
		order = compareTokens(x, y)
		if order != 0 {
			return order, strings.HasPrefix(a, ":") && strings.HasPrefix(b, ":")
		}
	}
	return 0, false
}

// cutToken returns the first bracket, name or scalar of some JSON, and the text after it.
func cutToken(text string) (token, rest string) {
	text = strings.TrimLeft(text, ",: \t\r\n")
	end := 1
	switch {
	case text == "":
		return "", ""
	case text[0] == '"':
		for ; end < len(text) && text[end] != '"'; end++ {
			if text[end] == '\\' {
				end++
			}
		}
		end = min(end+1, len(text))
	case strings.IndexByte("[]{}", text[0]) < 0:
		for end < len(text) && strings.IndexByte(",]} \t\r\n", text[end]) < 0 {
			end++
		}
	}
	return text[:end], text[end:]
}

func compareTokens(a, b string) int {
	rankA, x := readToken(a)
	rankB, y := readToken(b)
	switch {
	case rankA != rankB:
		return cmp.Compare(rankA, rankB)
	case rankA != numberRank:
		return cmp.Or(cmp.Compare(x.Bits, y.Bits), strings.Compare(x.Text, y.Text))
	}

	order := compareNumbers(x.Number(), y.Number())
	if order != 0 || (x.Kind != KindString && y.Kind != KindString) {
		return order
	}
	return strings.Compare(plainText(x), plainText(y)) // so "7" equals 7, and "007" equals neither
}

// plainText returns a string as it is, and a number with no needless digits.
func plainText(v Value) string {
	if d, exact := v.Decimal(); exact && v.Kind != KindString {
		return d.String()
	}
	return v.Text
}

func readToken(token string) (partRank, Value) {
	if token == "" {
		return endRank, Null
	}
	switch token[0] {
	case ']', '}':
		return endRank, Null
	case '[':
		return arrayRank, Null
	case '{':
		return objectRank, Null
	case 'n':
		return nullRank, Null
	case 't', 'f':
		return boolRank, Bool(token[0] == 't')
	case '"':
		v := String(unquote(token))
		if !v.Number().IsNull() {
			return numberRank, v
		}
		if !v.IsTimestamp() {
			return textRank, v
		}
		micros, _ := v.Timestamp()
		return timeRank, Time(micros)
	}
	return numberRank, FromJSONNumber(token)
}

func unquote(quoted string) string {
	if !strings.Contains(quoted, `\`) {
		return strings.Trim(quoted, `"`)
	}
	var text string
	_ = json.Unmarshal(Bytes(quoted), &text) // the JSON is valid
	return text
}

// SortMembers rewrites valid JSON with the members of every object in the order of their names.
func SortMembers(text string) string {
	if !strings.Contains(text, "{") {
		return text
	}
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	var tree any
	_ = decoder.Decode(&tree)
	sorted, _ := json.Marshal(tree)
	return Borrow(sorted)
}

// AppendPlainNumbers appends compact JSON with no needless digits in its exact numbers, so that [1.50] becomes [1.5].
func AppendPlainNumbers(dst []byte, text string) []byte {
	if !strings.ContainsAny(text, ".eE-") {
		return append(dst, text...)
	}
	for text != "" {
		token, rest := cutToken(text)
		dst = append(dst, text[:len(text)-len(token)-len(rest)]...)
		dst = appendPlainToken(dst, token)
		text = rest
	}
	return dst
}

func appendPlainToken(dst []byte, token string) []byte {
	if hasOnlyNumberBytes(token) {
		if d, exact := decimal.Parse(token); exact {
			return d.Append(dst)
		}
	}
	return append(dst, token...)
}
