package decode

import (
	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/format"
)

// Elements decodes the elements of one unnested array.
type Elements struct {
	extractor *extractor
	outputs   []output
	sampler   sampler
}

// Elements returns a decoder of the fields whose Array has the given name.
func (d *Decoder) Elements(array string) *Elements {
	inArray := func(f format.Field) bool { return f.Array == array }
	x, outputs := d.extract(format.Encoding{}, inArray)
	return &Elements{
		extractor: x,
		outputs:   outputs,
		sampler:   newSampler(format.Encoding{}, array+".", d.seen),
	}
}

// Append adds one row to the columns of the array's fields. The element is valid JSON, or nil for a row of NULLs.
// repaired says whether the array's value IsRepaired.
func (e *Elements) Append(columns []column.Column, element []byte, repaired bool) {
	rejection := e.extractor.read(element, nil)
	if rejection == nil && e.sampler.remaining > 0 {
		e.sampler.add(element, nil)
	}

	for _, out := range e.outputs {
		if repaired {
			columns[out.field].Append(out.value.FromRepaired())
		} else {
			columns[out.field].Append(*out.value)
		}
	}
}
