package session

import (
	"strings"

	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/data/wire"
	"github.com/sessionizer/sessionizer/internal/operator/reorder"
)

// A session keeps its first event's values of split_on, encoded one after another. A value is unknown if that event
// came before the query had the expression. The next value that is not NULL then takes its place, and cuts nothing.

var unknownValue = value.Marked{Marks: value.Lacking}

func isUnknown(v value.Marked) bool { return v.IsNull() && v.Marks&value.Lacking != 0 }

// AppendSplitValues encodes an event's values of split_on. Checkpoints store them.
func (r *Rules) AppendSplitValues(dst []byte, row reorder.Row) []byte {
	for _, input := range r.window.SplitOn {
		if v := row.Columns[input.Input].MarkedAt(row.Index); isUnknown(v) {
			dst = wire.AppendMarked(dst, unknownValue)
		} else {
			dst = wire.AppendValue(dst, v.Value)
		}
	}
	return dst
}

// isNewValue reports whether a value of split_on cuts a session whose first event had another. NULL cuts nothing.
func isNewValue(first value.Marked, current value.Value) bool {
	return !current.IsNull() && !isUnknown(first) && (first.IsNull() || !value.Equal(first.Value, current))
}

// splits reports whether an event's values of split_on cut a session that has kept the given values.
func splits(kept, current string) bool {
	if kept == current {
		return false
	}
	keptValues := wire.NewStringReader(kept)
	currentValues := wire.NewStringReader(current)
	for currentValues.Len() > 0 {
		if isNewValue(keptValues.Marked(), currentValues.Marked().Value) {
			return true
		}
	}
	return false
}

// MayHaveUnknown reports false if a session knows all its values of split_on. It is quick.
func MayHaveUnknown(kept string) bool { return strings.IndexByte(kept, unknownValue.Tag()) >= 0 }

// LearnSplitValues returns what a session keeps once it has taken an event with the current values.
func LearnSplitValues(kept, current string) string {
	if kept == current || !MayHaveUnknown(kept) {
		return kept
	}

	keptValues := wire.NewStringReader(kept)
	currentValues := wire.NewStringReader(current)
	var buffer [128]byte
	learnt := buffer[:0]
	for keptValues.Len() > 0 {
		v := keptValues.Marked()
		if offered := currentValues.Marked(); isUnknown(v) && !offered.IsNull() {
			v = offered
		}
		learnt = wire.AppendMarked(learnt, v)
	}
	if string(learnt) == kept {
		return kept
	}
	return string(learnt)
}

// CarrySplitValues returns what a session keeps under another split_on. indexes is as in operator.FormerSession.
func CarrySplitValues(kept string, indexes []int) string {
	var former []value.Marked
	for r := wire.NewStringReader(kept); r.Len() > 0; {
		former = append(former, r.Marked())
	}

	var carried []byte
	for _, index := range indexes {
		v := unknownValue
		if 0 <= index && index < len(former) {
			v = former[index]
		}
		carried = wire.AppendMarked(carried, v)
	}
	return string(carried)
}
