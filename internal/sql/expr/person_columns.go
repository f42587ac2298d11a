package expr

import (
	"slices"

	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/value"
)

// Every event of STITCH passes the calls of person.go. This file computes those a column at a time, where the ids are
// plain text or integers.

// newPersonKernel returns the columnKernel of a call that KnownID or FirstPerson has made, or else nil.
func newPersonKernel(e *Expr) columnKernel {
	args := e.call.args
	switch {
	case e.call.external != nil:
	case e.text == "ID" && !args[0].isConstant():
		return knownIDs
	case e.text == "PERSON" && !args[1].isConstant() && !args[3].isConstant():
		return firstPersons(args[0].constant.Text, args[2].constant.Text)
	}
	return nil
}

// lacksPlainIDs reports whether a column has other values than NULL and either integers or plain text, or has so much
// text that the batch may have to be cut.
func lacksPlainIDs(ids *column.Column) bool {
	isPlainText := ids.HasOnly(value.KindString) && !ids.HasBits()
	return !isPlainText && !ids.HasOnly(value.KindInt) || ids.TextSize() > maxTextBytes/4
}

func knownIDs(args []*column.Column, rows int, out *column.Column) bool {
	ids := args[0]
	if lacksPlainIDs(ids) {
		return false
	}
	copied := 0
	for row, kind := range ids.AllKinds()[:rows] {
		isUnknownText := kind == value.KindString && isUnknownID(ids.Text(row))
		if isUnknownText || kind == value.KindInt && (ids.Bits(row) == 0 || ids.Bits(row) == -1) {
			out.AppendAll(ids.Slice(copied, row))
			out.Append(value.Null)
			copied = row + 1
		}
	}
	if copied < rows {
		out.AppendAll(ids.Slice(copied, rows))
	}
	return true
}

func firstPersons(prefix, otherPrefix string) columnKernel {
	var text []byte
	return func(args []*column.Column, rows int, out *column.Column) bool {
		if slices.ContainsFunc(args, lacksPlainIDs) {
			return false
		}
		for row, kind := range args[0].AllKinds()[:rows] {
			switch {
			case kind == value.KindString:
				text = append(text[:0], prefix...)
				text = append(text, args[0].Text(row)...)
			case kind != value.KindNull:
				text = args[0].At(row).AppendText(append(text[:0], prefix...))
			case args[1].Kind(row) != value.KindNull:
				text = args[1].At(row).AppendText(append(text[:0], otherPrefix...))
			default:
				out.Append(value.Null)
				continue
			}
			out.Append(value.String(value.Borrow(text)))
		}
		return true
	}
}
