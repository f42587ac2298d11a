package value

import (
	"cmp"
	"encoding/json"
	"strings"
)

// This file orders arrays and objects by their parts. Parts of different sorts are not coerced to each other, so the
// order is total.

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
// last. Objects that differ only in the order of their members are equal.
func CompareJSON(a, b string) int {
	order, byName := compareInStep(a, b)
	if !byName {
		return order
	}
	if sortedOrder, _ := compareInStep(sortMembers(a), sortMembers(b)); sortedOrder == 0 {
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
	case rankA == numberRank:
		return compareNumbers(x, y)
	}
	return cmp.Or(cmp.Compare(x.Bits, y.Bits), strings.Compare(x.Text, y.Text))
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

// sortMembers rewrites valid JSON with the members of every object in the order of their names.
func sortMembers(text string) string {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	var tree any
	_ = decoder.Decode(&tree)
	sorted, _ := json.Marshal(tree)
	return Borrow(sorted)
}
