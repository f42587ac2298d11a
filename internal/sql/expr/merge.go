package expr

import (
	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
)

// Merge returns an expression for one object with the members of several. A name that several have takes its value
// from the first. An argument that is not an object adds nothing.
func Merge(objects ...*Expr) *Expr {
	c := &call{
		args: objects,
		newBatch: func() batchKernel {
			m := &merger{taken: map[string]int{}}
			return m.mergeRows
		},
	}
	return c.toExpr("MERGE", nil)
}

type merger struct {
	text  []byte
	taken map[string]int // for each name of the current row, the index of the argument that has given it
}

func (m *merger) mergeRows(objects []*column.Column, from, to int, out *column.Column) error {
	for row := from; row < to; row++ {
		out.Append(m.merge(objects, row))
		if out.TextSize() > maxTextBytes {
			break
		}
	}
	return nil
}

// merge returns a row's object, which is valid until the next call.
func (m *merger) merge(objects []*column.Column, row int) value.Value {
	defer clear(m.taken)
	m.text = append(m.text[:0], '{')
	for i, c := range objects {
		if object := c.At(row); format.IsObject(object) {
			m.addMembers(object.Text, i)
		}
	}
	m.text = append(m.text, '}')
	return value.JSON(value.Borrow(m.text))
}

func (m *merger) addMembers(object string, argument int) {
	for label, text := range format.Parts(object) {
		name := format.Unquote(label)
		if giver, isTaken := m.taken[name]; isTaken && giver != argument {
			continue
		}
		m.taken[name] = argument

		m.text = append(format.Separate(m.text), label...)
		m.text = append(m.text, ':')
		m.text = append(m.text, text...)
	}
}
