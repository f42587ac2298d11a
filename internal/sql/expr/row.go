package expr

import "github.com/sessionizer/sessionizer/internal/data/value"

// Row is the operator behind count(DISTINCT (a, b)). Only the planner calls it.
const Row = "ROW"

// rowKey returns text that is the same for two lists of values if each pair is not distinct. So NULL equals NULL, and
// 1.0 equals 1. The text is never NULL for having a NULL part.
func rowKey(scratch *[]byte, args []value.Value) value.Value {
	text := *scratch
	for _, part := range args {
		switch {
		case part.IsNull():
		case part.Kind == value.KindJSON:
			text = value.AppendQuoted(text, value.Borrow(value.AppendPlainNumbers(nil, part.Text)))
		case part.HasText():
			text = value.AppendQuoted(text, part.Text)
		default:
			text = append(appendPlainly(append(text, '"'), part), '"')
		}
		text = append(text, ',')
	}
	return builtText(scratch, text)
}

// appendPlainly appends a value as text, and an exact number with no needless digits.
func appendPlainly(text []byte, v value.Value) []byte {
	if v.Kind == value.KindFloat {
		if d, exact := v.Decimal(); exact {
			return d.Append(text)
		}
	}
	return v.AppendText(text)
}
