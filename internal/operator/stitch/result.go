package stitch

import (
	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/data/wire"
	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
	"github.com/sessionizer/sessionizer/internal/sql/plan"
)

// A row's content is its carried values, as a checkpoint has them. A mark's content is its user's kind and then the
// user's text, or nothing if the mark only resets.

// firstCarriedColumn is where a result has its carried values. The stage's values before those stay empty.
const firstCarriedColumn = plan.FirstValueColumn + plan.FirstCarriedValue

func appendValues(dst []byte, values []column.Column, row int) []byte {
	for i := range values {
		dst = wire.AppendMarked(dst, values[i].MarkedAt(row))
	}
	return dst
}

func appendUser(dst []byte, user value.Value) []byte {
	return user.AppendText(append(dst, byte(user.Kind)))
}

// userOf returns the user of a mark, or NULL for an event that has none. It is valid while the mark is held.
func (s *store) userOf(e *event) value.Value {
	if !e.identifies() {
		return value.Null
	}
	content := s.texts.Get(e.content)
	if kind := value.Kind(content[0]); kind != value.KindString {
		return value.FromKey(kind, content[1:])
	}
	return value.String(content[1:])
}

// userTextOf returns the text by which the user of a mark is compared.
func (s *store) userTextOf(slot uint32) string { return s.texts.Get(s.events.At(slot).content)[1:] }

// pass appends the result of an incoming row.
func (o *Operator) pass(in incoming, user value.Value, out *operator.Output) {
	out.AppendTimeAndPosition(in.Times[in.row], in.Positions[in.row])
	out.Weight += column.AppendRow(out.Results[firstCarriedColumn:], in.Values[plan.FirstCarriedValue:], in.row)
	o.appendPerson(in.key(), user, out)
}

// emit appends the result of a held row.
func (o *Operator) emit(slot uint32, user value.Value, out *operator.Output) {
	e := o.events.At(slot)
	out.AppendTimeAndPosition(e.time, e.position)

	values := wire.NewStringReader(o.texts.Get(e.content))
	out.Weight += values.Len()
	for i := range o.carried {
		out.Results[firstCarriedColumn+i].AppendMarked(values.Marked())
	}
	o.appendPerson(o.keyOf(e.device), user, out)
}

// appendPerson completes a result. With no user, the person is the key.
func (o *Operator) appendPerson(key string, user value.Value, out *operator.Output) {
	person := key
	if !user.IsNull() {
		o.person = user.AppendText(append(o.person[:0], expr.UserPrefix...))
		person = value.Borrow(o.person)
	}
	out.Results[plan.EncodedKeyColumn].Append(value.String(key))
	out.Results[firstCarriedColumn+o.carried].Append(value.String(person))
	out.Results[firstCarriedColumn+o.carried+1].Append(user)
	out.Weight += operator.ResultOverhead + len(key) + 2*len(person)
}
