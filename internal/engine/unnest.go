package engine

import (
	"fmt"

	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/engine/exchange"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/format/decode"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
	"github.com/sessionizer/sessionizer/internal/sql/plan"
)

// unnester makes a layer of the elements of arrays. An event that has none stays
// as one row, so that it has an outcome.
type unnester struct {
	layer
	*plan.Unnest
	scope    *expr.Scope
	array    *expr.Evaluator
	computed *expr.List
	values   []*column.Column // of that, by parent
	decoder  *decode.Elements
	elements []string // of the array in hand
	repaired bool     // whether that is
}

func newUnnester(u *plan.Unnest, decoder *decode.Decoder, l layer) *unnester {
	scope := &expr.Scope{Patience: patience}
	return &unnester{layer: l, Unnest: u, scope: scope, array: scope.NewEvaluator(u.Array), computed: scope.NewList(u.Computed), decoder: decoder.Elements(u.Name)}
}

// expand starts with an element of the first parent.
func (u *unnester) expand(parents *layer, first int) {
	u.scope.Begin(len(parents.events))
	parents.verdicts.share(u.scope)
	arrays := u.array.Eval(parents.inputs, len(parents.events))
	u.values = u.computed.Eval(parents.inputs, len(parents.events))
	parents.verdicts.share(u.scope)

	warnings := parents.verdicts.takeWarnings(u.scope.Rows())
	u.events = u.events[:0]
	u.links = u.links[:0]
	u.verdicts.reset(0, nil)
	column.ResetAll(u.inputs)
	for parent, size := 0, 0; parent < u.scope.Rows() && size < mostSplitBytes; parent, first = parent+1, 0 {
		u.split(parents.verdicts, parent, arrays.At(parent))
		if first > 0 && first >= len(u.elements) && parents.verdicts.outcomes[parent] != Bad {
			u.elements = nil
			parents.verdicts.reject(parent, record.NotAnArray, fmt.Sprintf("%d elements of %s have been read, and now it has no more", first, u.Array))
		}
		for ; len(warnings) > 0 && warnings[0].row == parent; warnings = warnings[1:] {
			if first == 0 { // the parent's first element speaks for it
				u.verdicts.warnings = append(u.verdicts.warnings, rowWarning{len(u.events), warnings[0].Warning})
			}
		}
		if len(u.elements) == 0 {
			size += u.add(parents, link{parent: parent, last: true}, nil)
		}
		for index := first; index < len(u.elements) && size < mostSplitBytes; index++ {
			size += u.add(parents, link{parent: parent, index: index, last: index+1 == len(u.elements)}, value.Bytes(u.elements[index]))
		}
	}
}

// split lists an event's elements, or gives it its outcome.
func (u *unnester) split(v *verdicts, row int, array value.Value) {
	u.elements = u.elements[:0]
	if v.outcomes[row] != Applied {
		return
	}
	u.repaired = array.IsRepaired()
	if format.IsArray(array) {
		for _, text := range format.Parts(array.Text) {
			u.elements = append(u.elements, text)
			if len(u.elements) > format.MaxEvents {
				u.elements = u.elements[:0]
				v.reject(row, format.Overfull.Reason, format.Overfull.Detail)
				return
			}
		}
	} else if !array.IsNull() {
		detail := fmt.Sprintf("%s is %.40s, and UNNEST takes an array", u.Array, array.AppendJSON(nil))
		if array.Kind == value.KindString {
			detail += "; parse_json reads JSON in a string"
		}
		v.reject(row, record.NotAnArray, detail)
		return
	}
	if len(u.elements) == 0 && !u.KeepsEmpty {
		v.outcomes[row] = Skipped
	}
}

// add appends a row, and returns about the bytes that it takes. With no element, its event is the parent's.
func (u *unnester) add(parents *layer, l link, element []byte) (size int) {
	event := parents.events[l.parent]
	above := parents.links[l.parent]
	if element != nil {
		event.Value = element
		event.Event = 1
	}
	l.record = above.record
	l.endsRecord = above.endsRecord && l.last
	u.events = append(u.events, event)
	u.links = append(u.links, l)
	u.verdicts.add(parents.verdicts, l.parent)
	u.decoder.Append(u.inputs[plan.FirstField:], element, u.repaired)
	pass := func(from *column.Column, input int) {
		u.inputs[input].Append(from.At(l.parent))
		size += len(from.Text(l.parent))
	}
	for _, input := range u.Carried {
		pass(&parents.inputs[input], input)
	}
	for i, result := range u.Results {
		pass(u.values[i], result.Input)
	}
	return size + eventOverhead + len(u.inputs)*column.RowOverhead + exchange.OriginalBytes(&event)
}
