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

// unnester makes a layer of the elements of arrays. An event that has no elements stays as one row, so that it
// has an outcome.
type unnester struct {
	layer
	*plan.Unnest
	scope    *expr.Scope
	array    *expr.Evaluator
	computed *expr.List
	decoder  *decode.Elements
	ifEmpty  Outcome // of an event that has no elements

	computedValues []*column.Column // by parent

	// These hold the array of the current parent.
	elements []string
	repaired bool // the array's text was not UTF-8
}

func newUnnester(query *plan.Plan, unnest *plan.Unnest, decoder *decode.Decoder) *unnester {
	ifEmpty := Skipped
	if query.ForgetWhen != nil {
		ifEmpty = noElements
	}
	scope := &expr.Scope{CallBudget: maxFunctionTime}
	return &unnester{
		layer:    newLayer(query),
		Unnest:   unnest,
		scope:    scope,
		array:    scope.NewEvaluator(unnest.Array),
		computed: scope.NewList(unnest.Computed),
		decoder:  decoder.Elements(unnest.Name),
		ifEmpty:  ifEmpty,
	}
}

// expand fills the layer from the layer before, starting with the element first of the first parent.
func (u *unnester) expand(parents *layer, first int) {
	u.scope.Begin(len(parents.events))
	parents.outcomes.syncWith(u.scope)
	arrays := u.array.Eval(parents.inputs, len(parents.events))
	u.computedValues = u.computed.Eval(parents.inputs, len(parents.events))
	parents.outcomes.syncWith(u.scope)
	warnings := parents.outcomes.takeWarnings(u.scope.Rows())

	u.events = u.events[:0]
	u.origins = u.origins[:0]
	u.outcomes.reset(0, nil)
	column.ResetAll(u.inputs)

	size := 0
	for parent := 0; parent < u.scope.Rows() && size < maxSplitBytes; parent++ {
		u.listElements(parents.outcomes, parent, arrays.At(parent))
		hasShrunk := first > 0 && first >= len(u.elements)
		if hasShrunk && parents.outcomes.byRow[parent] != Bad {
			u.elements = nil
			detail := fmt.Sprintf("%d elements of %s have been read, and now it has no more", first, u.Array)
			parents.outcomes.reject(parent, record.NotAnArray, detail)
		}

		// A parent's warnings go to its very first element, so that they are given once.
		for len(warnings) > 0 && warnings[0].row == parent {
			if first == 0 {
				inherited := rowWarning{row: len(u.events), Warning: warnings[0].Warning}
				u.outcomes.warnings = append(u.outcomes.warnings, inherited)
			}
			warnings = warnings[1:]
		}

		if len(u.elements) == 0 {
			size += u.appendRow(parents, eventOrigin{parent: parent, endsParent: true}, nil)
		}
		for index := first; index < len(u.elements) && size < maxSplitBytes; index++ {
			origin := eventOrigin{parent: parent, index: index, endsParent: index+1 == len(u.elements)}
			size += u.appendRow(parents, origin, value.Bytes(u.elements[index]))
		}
		first = 0
	}
}

// listElements sets the elements of a parent's array. If there are none, it may give the parent its outcome.
func (u *unnester) listElements(parents *rowOutcomes, parent int, array value.Value) {
	u.elements = u.elements[:0]
	if parents.byRow[parent] != Applied {
		return
	}
	u.repaired = array.IsRepaired()

	if format.IsArray(array) {
		for _, element := range format.Parts(array.Text) {
			if len(u.elements) == format.MaxEvents {
				u.elements = u.elements[:0]
				parents.reject(parent, format.TooManyEvents.Reason, format.TooManyEvents.Detail)
				return
			}
			u.elements = append(u.elements, element)
		}
	} else if !array.IsNull() {
		detail := fmt.Sprintf("%s is %.40s, and UNNEST takes an array", u.Array, array.AppendJSON(nil))
		if array.Kind == value.KindString {
			detail += "; parse_json reads JSON in a string"
		}
		parents.reject(parent, record.NotAnArray, detail)
		return
	}

	if len(u.elements) == 0 && !u.KeepsEmpty {
		parents.byRow[parent] = u.ifEmpty
	}
}

// appendRow adds a row to the layer, and returns about how many bytes it takes. With a nil element, the row's
// event is the parent's event.
func (u *unnester) appendRow(parents *layer, origin eventOrigin, element []byte) (size int) {
	parent := origin.parent
	event := parents.events[parent]
	if element != nil {
		event.Value = element
		event.Event = 1
	}
	origin.record = parents.origins[parent].record
	origin.endsRecord = parents.origins[parent].endsRecord && origin.endsParent
	u.events = append(u.events, event)
	u.origins = append(u.origins, origin)
	u.outcomes.appendFrom(parents.outcomes, parent)

	u.decoder.Append(u.inputs[plan.FirstField:], element, u.repaired)
	inherit := func(from *column.Column, input int) {
		u.inputs[input].Append(from.At(parent))
		size += len(from.Text(parent))
	}
	for _, input := range u.Carried {
		inherit(&parents.inputs[input], input)
	}
	for i, result := range u.Results {
		inherit(u.computedValues[i], result.Input)
	}
	if u.IsLast != nil {
		u.inputs[u.IsLast.Input].Append(value.Bool(origin.endsParent))
	}
	return size + eventOverhead + len(u.inputs)*column.RowOverhead + exchange.OriginalBytes(&event)
}
