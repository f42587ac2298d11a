package expr

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/sql/collate"
)

// onArray implements a function whose first argument is an array. Any other first argument gives NULL. The function
// gets the JSON text of each element.
func onArray(f func(scratch *[]byte, elements []string, args []value.Value) value.Value) implementation {
	return withScratch(func(scratch *[]byte, args []value.Value) value.Value {
		if !format.IsArray(args[0]) {
			return value.Null
		}
		return f(scratch, appendElements(nil, args[0]), args)
	})
}

func appendElements(elements []string, array value.Value) []string {
	for _, text := range format.Parts(array.Text) {
		elements = append(elements, text)
	}
	return elements
}

// arrayOf returns the array of some elements, which are JSON.
func arrayOf(scratch *[]byte, elements []string) value.Value {
	text := append(*scratch, '[')
	for _, element := range elements {
		text = append(format.Separate(text), element...)
	}
	return builtJSON(scratch, text, ']')
}

func arrayLength(args []value.Value) value.Value {
	if !format.IsArray(args[0]) {
		return value.Null
	}
	return value.Int(int64(countParts(args[0])))
}

func arrayContains(args []value.Value) value.Value {
	if !format.IsArray(args[0]) {
		return value.Null
	}
	for _, text := range format.Parts(args[0].Text) {
		if element := format.ValueOf(text); !element.IsNull() && value.Equal(element, args[1]) {
			return value.Bool(true)
		}
	}
	return value.Bool(false)
}

// orForArray implements a function of text that means another function if its first argument is an array.
func orForArray(ofText implementation, ofArray func([]value.Value) value.Value) implementation {
	return withScratch(func(scratch *[]byte, args []value.Value) value.Value {
		if format.IsArray(args[0]) {
			return ofArray(args)
		}
		return ofText.kernel(scratch, args)
	})
}

func arrayToString(scratch *[]byte, elements []string, args []value.Value) value.Value {
	parts := make([]value.Value, len(elements))
	for i, text := range elements {
		parts[i] = format.ValueOf(text)
	}
	return join(scratch, args[1], parts)
}

// distinctElements keeps the first of each set of equal elements, and drops NULLs.
func distinctElements(scratch *[]byte, elements []string, _ []value.Value) value.Value {
	keys := make([]string, len(elements))
	for i, text := range elements {
		keys[i] = value.SortMembers(text)
	}
	byValue := sortedIndexes(keys, value.CompareJSON)

	for i := 1; i < len(byValue); i++ {
		if value.CompareJSON(keys[byValue[i-1]], keys[byValue[i]]) == 0 {
			elements[byValue[i]] = format.Null
		}
	}
	return arrayOf(scratch, slices.DeleteFunc(elements, func(text string) bool { return text == format.Null }))
}

// sortElements puts elements in the order of ORDER BY, with NULLs last.
func sortElements(scratch *[]byte, elements []string, _ []value.Value) value.Value {
	var kinds collate.Kinds
	keys := make([]value.Value, len(elements))
	for i, text := range elements {
		keys[i] = format.ValueOf(text)
		kinds.Observe(0, keys[i])
	}
	for i, key := range keys {
		keys[i] = collate.Normalize(key, kinds.AsText().Has(0))
	}

	text := append(*scratch, '[')
	for _, i := range sortedIndexes(keys, func(a, b value.Value) int { return collate.Compare(a, b, false, false) }) {
		text = append(format.Separate(text), elements[i]...)
	}
	return builtJSON(scratch, text, ']')
}

// sortedIndexes returns the indexes of some keys in the order of the keys. Equal keys keep their order.
func sortedIndexes[K any](keys []K, compare func(a, b K) int) []int {
	indexes := make([]int, len(keys))
	for i := range indexes {
		indexes[i] = i
	}
	slices.SortFunc(indexes, func(i, j int) int { return cmp.Or(compare(keys[i], keys[j]), i-j) })
	return indexes
}

func isNoArray(v value.Value) bool { return !v.IsNull() && !format.IsArray(v) }

// concatArrays skips NULLs, and gives NULL if there is nothing else.
func concatArrays(scratch *[]byte, args []value.Value) value.Value {
	if coalesce(args).IsNull() || slices.ContainsFunc(args, isNoArray) {
		return value.Null
	}
	text := append(*scratch, '[')
	for _, array := range args {
		if len(array.Text) > len("[]") && len(text) <= maxTextBytes {
			text = append(format.Separate(text), array.Text[1:len(array.Text)-1]...)
		}
	}
	return builtJSON(scratch, text, ']')
}

// concatEither joins several arrays into one, and any other values as text.
func concatEither(scratch *[]byte, args []value.Value) value.Value {
	if len(args) > 1 && format.IsArray(coalesce(args)) && !slices.ContainsFunc(args, isNoArray) {
		return concatArrays(scratch, args)
	}
	return concat(scratch, args)
}

// explainArrays explains a function whose arguments are all arrays.
func explainArrays(s *site, args []value.Value) (record.Concern, value.Value) {
	if i := slices.IndexFunc(args, isNoArray); i >= 0 {
		return record.NoArray, args[i]
	}
	if coalesce(args).IsNull() {
		return "", value.Null
	}
	return explainSize(s, args)
}

// split takes a text and a separator. An empty separator gives each character, and NULL gives the whole text.
func split(scratch *[]byte, args []value.Value) value.Value {
	if args[0].IsNull() {
		return value.Null
	}
	whole := args[0].String()
	text := append(*scratch, '[')
	if args[1].IsNull() {
		return builtJSON(scratch, value.AppendQuoted(text, value.FromBytes(whole).Text), ']')
	}

	for part := range strings.SplitSeq(whole, args[1].String()) {
		text = value.AppendQuoted(format.Separate(text), value.FromBytes(part).Text)
		if len(text) > maxTextBytes {
			break
		}
	}
	return builtJSON(scratch, text, ']')
}
