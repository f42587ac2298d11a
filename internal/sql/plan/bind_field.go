package plan

import (
	"slices"
	"strings"

	"github.com/sessionizer/sessionizer/internal/base/suggest"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
	"github.com/sessionizer/sessionizer/internal/sql/parse"
)

// field returns the leaf that stands for a field of the input. Lowering numbers the leaf.
func (b *binder) field(f format.Field) *expr.Expr {
	f.Qualified = f.Part == format.FromValue && !f.Presence && b.isQualified(f.Path)
	name := f.String()
	if leaf := b.leafByName[name]; leaf != nil {
		if !f.Optional { // a field is optional only if every reader says so
			b.fieldOf[leaf] = f
		}
		return leaf
	}

	leaf := expr.TypedInput(0, name, b.fieldType(f))
	if f.Part == format.FromKafkaTime {
		leaf.Times = expr.InUTC
	}
	b.leafByName[name] = leaf
	b.fieldOf[leaf] = f
	b.fieldLeaves = append(b.fieldLeaves, leaf)
	return b.applyTimeFormat(leaf)
}

// isQualified reports whether a path may start with the name or the alias of the input table. If the table's name
// has dots, as a topic's may, its last part is enough.
func (b *binder) isQualified(path format.Path) bool {
	if !canBeQualified(path) {
		return false
	}
	table := b.inputScope.query.Table
	lastPart := table[strings.LastIndexByte(table, '.')+1:]
	startsPath := func(name string) bool { return strings.EqualFold(name, path[0].Name) }
	return startsPath(table) || startsPath(lastPart) || startsPath(b.inputScope.tableAlias)
}

// canBeQualified reports whether a path starts with two names.
func canBeQualified(path format.Path) bool {
	return len(path) >= 2 && path[0].Name != "" && !path[1].IsIndex
}

// followPath returns the value at a path inside an expression. If the expression is something that a decoder takes
// apart, the result is a new field, so that only the end of the path is decoded.
func (b *binder) followPath(n *parse.Node, e *expr.Expr, path format.Path) *expr.Expr {
	if len(path) == 0 {
		return e
	}

	f, isField := b.fieldOf[e]
	if !isField || !b.decodesPaths(f.Part) {
		computed := computePath(n, e, path)
		b.warnOfAbsentMember(n, e.Type, path)
		return b.applyTimeFormat(computed)
	}
	if f.Part == format.FromRecord {
		f.Part = format.FromValue
	}
	f.Path = slices.Concat(f.Path, path)
	return b.field(f)
}

// warnOfAbsentMember warns if a path names a member that an object of a known type does not have.
func (b *binder) warnOfAbsentMember(n *parse.Node, t *format.Type, path format.Path) {
	for _, step := range path {
		if lacksMember(t, step) && t != format.WindowType { // a window's bounds are named in any case
			b.warn("the object has no member %s, so %s is NULL%s", step.Name, n.At, hintAtMember(t, step.Name))
		}
		t = t.At(step)
	}
}

func lacksMember(t *format.Type, step format.Step) bool {
	return t.IsObject() && !step.IsIndex && t.Member(step.Name) == nil
}

func hintAtMember(object *format.Type, name string) string {
	var names []string
	for _, member := range object.Members {
		names = append(names, member.Name)
	}
	return suggest.Hint(name, names)
}

func (b *binder) decodesPaths(part format.RecordPart) bool {
	if part == format.FromKey {
		return b.inputFormat.Key.HasFields()
	}
	return part == format.FromElement || part == format.FromRecord
}

// computePath returns an expression that follows a path into a computed value.
func computePath(n *parse.Node, e *expr.Expr, path format.Path) *expr.Expr {
	for _, step := range path {
		checkCall(n, e.CheckStep(step))
		function, args := e.Parts()
		switch {
		case function == "WINDOW":
			bound := slices.Index([]string{"start", "end"}, strings.ToLower(step.Name))
			if bound < 0 {
				parse.Fail(n.At, "a window has only a start and an end")
			}
			e = args[bound]
		case step.IsIndex:
			e = mustCall(expr.Element, e, expr.Constant(value.Int(int64(step.Index))))
		default:
			e = mustCall("MEMBER", e, expr.Constant(value.String(step.Name)))
		}
	}
	return e
}

// fieldType returns the type of a field, or nil if the settings do not tell.
func (b *binder) fieldType(f format.Field) *format.Type {
	if f.Presence {
		return format.TypeOf(value.KindBool)
	}

	switch f.Part {
	case format.FromValue, format.FromRecord:
		if f.Qualified && lacksPath(b.recordType, f.Path) {
			f.Path = f.Path[1:]
		}
		return b.typeAt(b.recordType, f)
	case format.FromKey:
		return b.typeAt(b.keyType, f)
	case format.FromElement:
		array := b.plan.Unnests[b.unnestIndex(f.Array)].Array
		return b.typeAt(array.Type.At(format.Step{IsIndex: true}), f)
	}
	return metadataType(f.Part)
}

// metadataType returns the type of a part of a record that no format decodes, and nil for any other part.
func metadataType(part format.RecordPart) *format.Type {
	switch part {
	case format.FromPartition, format.FromOffset:
		return format.TypeOf(value.KindInt)
	case format.FromKafkaTime:
		return timeType
	case format.FromTopic, format.FromHeader, format.FromKeyBytes:
		return textType
	}
	return nil
}

// lacksPath reports whether a type is known to have nothing at a path.
func lacksPath(t *format.Type, path format.Path) bool {
	for _, step := range path {
		if t != nil && !step.IsIndex && t.Member(step.Name) == nil {
			return true
		}
		t = t.At(step)
	}
	return false
}

// typeAt follows a field's path into a type, and warns if the schema has no such field.
func (b *binder) typeAt(t *format.Type, f format.Field) *format.Type {
	for _, step := range f.Path {
		if lacksMember(t, step) {
			b.warn("the schema has no field %s, so it is NULL%s", f, hintAtMember(t, step.Name))
			return format.TypeOf(value.KindNull)
		}
		t = t.At(step)
	}
	return t
}
