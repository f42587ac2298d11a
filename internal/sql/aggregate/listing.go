package aggregate

import "github.com/sessionizer/sessionizer/internal/data/value"

// listing is how an aggregate writes the values that it has collected. The zero listing is that of array_agg.
type listing struct {
	isText    bool   // whether the result is a string, and not an array
	separator string // stands between the values of a string
	// hasEmptyArray means that no values give an empty array, and not NULL.
	hasEmptyArray bool
}

func listingOf(s Spec) listing {
	if s.Name != stringAgg {
		return listing{hasEmptyArray: s.Name == collectList}
	}
	separator, _ := s.Args[1].Value()
	return listing{isText: true, separator: separator.String()}
}

// ofNothing returns the result for a slot that has had no values.
func (l listing) ofNothing() value.Value {
	if l.hasEmptyArray {
		return value.JSON("[]")
	}
	return value.Null
}

// of returns the result for a number of values, and builds its text in scratch.
func (l listing) of(count int, valueAt func(int) value.Value, scratch *[]byte) value.Value {
	text := (*scratch)[:0]
	if !l.isText {
		text = append(text, '[')
	}

	repaired := false
	for i := range count {
		element := valueAt(i)
		text = l.appendElement(text, element, i == 0)
		if element.IsRepaired() {
			repaired = true
		}
	}

	if l.isText {
		*scratch = text
		return value.String(value.Borrow(text)).RepairedIf(repaired)
	}
	*scratch = append(text, ']')
	return value.JSON(value.Borrow(*scratch)).RepairedIf(repaired)
}

func (l listing) appendElement(text []byte, element value.Value, isFirst bool) []byte {
	switch {
	case l.isText && isFirst:
		return element.AppendText(text)
	case l.isText:
		return element.AppendText(append(text, l.separator...))
	case isFirst:
		return element.AppendJSON(text)
	}
	return element.AppendJSON(append(text, ','))
}
