package decode

import (
	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
)

// Elements decodes the elements of one unnested array.
type Elements struct {
	extractor *extractor
	outputs   []*value.Value // as in Decoder, but nil for every field outside the array
	sampler   sampler
}

// Elements returns a decoder of the fields whose Array has the given name.
func (d *Decoder) Elements(array string) *Elements {
	inArray := func(f format.Field) bool { return f.Array == array }
	outputs := make([]*value.Value, len(d.fields))
	return &Elements{
		extractor: d.extract(format.Encoding{}, inArray, outputs),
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

	for i, v := range e.outputs {
		if v == nil {
			continue
		}
		if repaired {
			columns[i].Append(v.FromRepaired())
		} else {
			columns[i].Append(*v)
		}
	}
}
