package expr

import (
	"encoding/json"
	"slices"

	"github.com/sessionizer/sessionizer/internal/value"
)

// These take a JSON array from an event, or the result of array_agg.
var arrayFunctions = map[string]function{
	"array_length": onArray(1, func(_ *[]byte, elements, _ []value.Value) value.Value {
		return value.Int(int64(len(elements)))
	}),
	"array_contains": onArray(2, func(_ *[]byte, elements, a []value.Value) value.Value {
		return value.Bool(slices.ContainsFunc(elements, func(v value.Value) bool { return !v.IsNull() && value.Equal(v, a[1]) }))
	}),
	"array_to_string": onArray(2, func(scratch *[]byte, elements, a []value.Value) value.Value {
		return join(scratch, a[1], elements)
	}),
}

func onArray(arguments int, f func(scratch *[]byte, elements, a []value.Value) value.Value) function {
	return function{min: arguments, max: arguments, kernel: func(scratch *[]byte, a []value.Value) value.Value {
		var texts []json.RawMessage
		if a[0].Kind != value.KindJSON || json.Unmarshal([]byte(a[0].Text), &texts) != nil {
			return value.Null
		}
		elements := make([]value.Value, len(texts))
		for i, text := range texts {
			elements[i] = element(text)
		}
		return f(scratch, elements, a)
	}}
}

func element(text json.RawMessage) value.Value {
	switch text[0] {
	case 'n':
		return value.Null
	case 't', 'f':
		return value.Bool(text[0] == 't')
	case '{', '[':
		return value.JSON(string(text))
	case '"':
		var s string
		_ = json.Unmarshal(text, &s) // the array around it has been read already
		return value.String(s)
	}
	return value.FromJSONNumber(string(text))
}
