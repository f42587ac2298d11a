package expr

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
)

// A function whose result is an object of fixed members gives the object in a packed form: for each member of its
// type, a kind in one byte, the length of a text in four bytes, and the text. A boolean has a text only if it is true.
// The Scope computes that form once for each row. An unpacker then picks one member from it, and builds JSON only
// where a query uses the whole object. The packed form never leaves this package, and is never stored.

const memberHeaderBytes = 5

// packedObject is an object in the packed form. It is empty for NULL.
type packedObject []byte

// text appends a member that is a string, or NULL if the text is empty.
func (p packedObject) text(text string) packedObject {
	if text == "" {
		return p.member(value.KindNull, "")
	}
	return p.member(value.KindString, text)
}

// boolean appends a member that is true or false.
func (p packedObject) boolean(holds bool) packedObject {
	if holds {
		return p.member(value.KindBool, "t")
	}
	return p.member(value.KindBool, "")
}

func (p packedObject) member(kind value.Kind, text string) packedObject {
	p = append(p, byte(kind))
	p = binary.LittleEndian.AppendUint32(p, uint32(len(text)))
	return append(p, text...)
}

// cutMember returns the first member of a packed object, and the members after it.
func cutMember(packed string) (member value.Value, rest string) {
	end := memberHeaderBytes + int(binary.LittleEndian.Uint32(value.Bytes(packed)[1:]))
	member = value.Value{Kind: value.Kind(packed[0]), Text: packed[memberHeaderBytes:end]}
	if member.Kind == value.KindBool {
		member = value.Bool(member.Text != "")
	}
	return member, packed[end:]
}

// objectKernel computes one row. It appends each member of the function's type to an empty object, or none for NULL.
type objectKernel func(object packedObject, args []value.Value) packedObject

// packing implements a function with the trait packs. Each Scope makes a kernel of its own, which gets NULL arguments.
func packing(newKernel func() objectKernel) implementation {
	return batched(func() batchKernel {
		compute := newKernel()
		var object packedObject
		var args []value.Value

		return func(columns []*column.Column, from, to int, out *column.Column) error {
			for row := from; row < to; row++ {
				args = args[:0]
				for _, c := range columns {
					args = append(args, c.At(row))
				}
				object = compute(object[:0], args)
				if len(object) == 0 {
					out.Append(value.Null)
					continue
				}

				packed := value.String(value.Borrow(object))
				if slices.ContainsFunc(args, value.Value.IsBinary) {
					packed = packed.FromRepaired() // the kernel has read bytes that are not UTF-8 as text
				}
				out.Append(packed)
			}
			return nil
		}
	})
}

func (e *Expr) packs() bool { return e.call != nil && e.call.packs }

// CheckStep returns an error if the expression is a call whose members are fixed, and a step leads to none of them.
func (e *Expr) CheckStep(step format.Step) error {
	if !e.packs() || (!step.IsIndex && e.Type.Member(step.Name) != nil) {
		return nil
	}
	var names []string
	for _, member := range e.Type.Members {
		names = append(names, member.Name)
	}
	return fmt.Errorf("the result of %s has only the members %s", e.text, strings.Join(names, ", "))
}

// unpacker turns the results of a call that packs into one of their members, or into JSON.
type unpacker struct {
	packed  *Evaluator
	members []format.Member
	chosen  int // the index of the member, or -1 for the whole object
}

// newUnpacker returns nil unless an expression is a call that packs, or one member of such a call.
func (s *Scope) newUnpacker(e *Expr) *unpacker {
	object := e
	chosen := -1
	if function, args := e.Parts(); function == "MEMBER" && args[0].packs() {
		object = args[0]
		isChosen := func(member format.Member) bool { return member.Name == args[1].constant.Text }
		chosen = slices.IndexFunc(object.Type.Members, isChosen)
		if chosen < 0 {
			return nil
		}
	}
	if !object.packs() {
		return nil
	}
	return &unpacker{packed: s.newKernelEvaluator(object), members: object.Type.Members, chosen: chosen}
}

func (u *unpacker) unpack(scratch *[]byte, packed value.Value) value.Value {
	if packed.IsNull() {
		return value.Null
	}

	rest := packed.Text
	var member value.Value
	if u.chosen >= 0 {
		for range u.chosen + 1 {
			member, rest = cutMember(rest)
		}
		return member
	}

	object := append((*scratch)[:0], '{')
	for _, declared := range u.members {
		member, rest = cutMember(rest)
		object = value.AppendQuoted(format.Separate(object), declared.Name)
		object = member.AppendJSON(append(object, ':'))
	}
	*scratch = append(object, '}')
	return value.JSON(value.Borrow(*scratch))
}

func (ev *Evaluator) evalUnpacked(inputs []column.Column, rows int, wanted []bool) *column.Column {
	u := ev.unpacker
	packed := u.packed.eval(inputs, rows, wanted)
	for row := 0; row < rows && ev.admits(row); row++ {
		ev.out.Append(u.unpack(&ev.scratch, packed.At(row)))
	}

	results := ev.padded(rows)
	results.RepairLike(packed)
	results.MarkLike(0, packed)
	ev.losses = append(ev.losses, u.packed.losses...)
	return results
}
