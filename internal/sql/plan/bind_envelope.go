package plan

import (
	"slices"

	"github.com/sessionizer/sessionizer/internal/base/suggest"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
	"github.com/sessionizer/sessionizer/internal/sql/parse"
)

// joinUnnests adds a column to what FROM gives for each UNNEST there.
func (s *scope) joinUnnests() {
	for _, u := range s.statement.unnests {
		if s.in.column(u.name) != nil || u.name == s.alias || isMetadata(u.name) {
			parse.Fail(u.nameAt, "%s names something else here already", u.name)
		}
		in := *s.in
		element := s.unnest(u.array, s.overRows(u.array, inUnnest), u.keepsEmpty)
		in.columns = append(slices.Clip(in.columns), namedColumn{name: u.name, value: element})
		s.in = &in
		s.elements[u.name] = element
		s.joined = append(s.joined, u.name)
	}
}

func isUnnest(n *node) bool { return n.kind == nodeCall && n.name == "unnest" }

// selectUnnest binds unnest(array) in SELECT.
func (s *scope) selectUnnest(n *node, sees sight) *expr.Expr {
	switch {
	case len(n.args) != 1 || n.distinct || n.filter != nil:
		parse.Fail(n.at, "unnest takes one array")
	case s.group != nil || sees.within != "" || s.statement.contains(hasOver):
		misplacedUnnest(n)
	case s.unnested.node == nil:
		s.unnested = boundKey{n, s.unnest(n.args[0], s.overRows(n.args[0], inUnnest), false)}
		if i := slices.IndexFunc(s.statement.items, func(it item) bool { return it.node == n }); i >= 0 {
			s.elements[s.statement.items[i].alias] = s.unnested.result
		}
	case !s.same(n, s.unnested.node):
		parse.Fail(n.at, "a SELECT unnests one array; put others after FROM, as in FROM events, UNNEST(%s) AS e", n.args[0].at)
	}
	return s.unnested.result
}

func misplacedUnnest(n *node) {
	parse.Fail(n.at, "UNNEST cannot stand here; put it after the table, as in FROM events, UNNEST(batch) AS e")
}

// unnest makes each element of an array an event, and returns the element.
func (b *binder) unnest(n *node, array *expr.Expr, keepsEmpty bool) *expr.Expr {
	u := Unnest{Array: array, Name: array.String() + "[]", KeepsEmpty: keepsEmpty}
	switch _, constant := array.Value(); {
	case len(b.drafts) > 0:
		parse.Fail(n.at, "UNNEST splits records into events, so it comes before any GROUP BY or window function; put it in the innermost subquery")
	case constant:
		parse.Fail(n.at, "this is a constant; a field's name takes double quotes or none")
	case b.readsTime(array):
		parse.Fail(n.at, "each element has an event time of its own, so the array cannot depend on _time")
	case slices.ContainsFunc(b.plan.Unnests, func(other Unnest) bool { return other.Name == u.Name }):
		parse.Fail(n.at, "this array is unnested already")
	case array.Type != nil && (array.Type.Kind != value.KindJSON || array.Type.IsObject()):
		parse.Fail(n.at, "this is not an array; if it is JSON in a string, write parse_json(%s)", n.at)
	}
	b.plan.Unnests = append(b.plan.Unnests, u)
	return b.field(format.Field{Source: format.FromElement, Array: u.Name})
}

// enter follows a path into a value. Where a decoder has the value in hand, it reads only the path's end.
func (b *binder) enter(n *node, e *expr.Expr, path format.Path) *expr.Expr {
	f, isField := b.sources[e]
	if isField && len(path) > 0 && (f.Source == format.FromElement || f.Source == format.FromRecord || f.Source == format.FromKey && b.input.Key.HasFields()) {
		f.Path = slices.Concat(f.Path, path)
		if f.Source == format.FromRecord {
			f.Source = format.FromValue
		}
		return b.field(f)
	}
	if len(path) == 0 {
		return e
	}
	return b.noteTimeField(follow(n, e, path))
}

// find binds array[condition].
func (b *binder) find(n *node, array *expr.Expr) *expr.Expr {
	element := expr.Input(0, "element")
	var bind func(*node) *expr.Expr
	bind = func(n *node) *expr.Expr {
		b.spend(n, 1)
		switch {
		case n.kind == nodeName:
			return follow(n, element, n.path)
		case isAggregate(n) || hasOver(n) || isAboutSession(n) || n.kind == nodeCall && (n.name == "header" || b.functions[n.name] != nil):
			parse.Fail(n.at, "%s cannot stand inside [ ], which takes built-in functions of the element's fields", n.name)
		}
		return b.scalar(n, bind)
	}
	condition := bind(n.filter)
	if !condition.Type.Is(value.KindBool) {
		parse.Fail(n.filter.at, notAnIndex+"; to pick an element by its fields, write a condition such as [type = 'page']")
	}
	return expr.Find(array, condition)
}

// fieldType returns what the settings say of a field.
func (b *binder) fieldType(f format.Field) *format.Type {
	if f.Presence {
		return format.TypeOf(value.KindBool)
	}
	switch f.Source {
	case format.FromValue, format.FromRecord:
		if f.Qualified && lacks(b.recordType, f.Path) {
			f.Path = f.Path[1:]
		}
		return b.typeAt(b.recordType, f)
	case format.FromKey:
		return b.typeAt(b.keyType, f)
	case format.FromElement:
		i := slices.IndexFunc(b.plan.Unnests, func(u Unnest) bool { return u.Name == f.Array })
		return b.typeAt(b.plan.Unnests[i].Array.Type.At(format.Step{IsIndex: true}), f)
	case format.FromPartition, format.FromOffset:
		return format.TypeOf(value.KindInt)
	case format.FromKafkaTime:
		return timeType
	}
	return textType
}

// lacks reports whether a Type is known to have nothing at a path.
func lacks(t *format.Type, path format.Path) bool {
	for _, step := range path {
		if t != nil && !step.IsIndex && t.Member(step.Name) == nil {
			return true
		}
		t = t.At(step)
	}
	return false
}

// typeAt follows a field's path, and warns if the schema file has no such thing.
func (b *binder) typeAt(t *format.Type, f format.Field) *format.Type {
	for _, step := range f.Path {
		if t.IsObject() && !step.IsIndex && t.Member(step.Name) == nil {
			var names []string
			for _, m := range t.Members {
				names = append(names, m.Name)
			}
			b.warn("the schema has no field %s, so it is NULL%s", f, suggest.Hint(step.Name, names))
			return format.TypeOf(value.KindNull)
		}
		t = t.At(step)
	}
	return t
}

// checkEventID warns of an id that all elements of an array share.
func (b *binder) checkEventID(id []*expr.Expr) {
	if len(id) == 0 || len(b.plan.Unnests) == 0 {
		return
	}
	last := b.plan.Unnests[len(b.plan.Unnests)-1]
	readsElement := false
	for _, part := range id {
		visitLeaves(part, func(leaf *expr.Expr) { readsElement = readsElement || b.sources[leaf].Array == last.Name })
	}
	if !readsElement {
		b.warn("the elements of %s share the id in SESSIONIZER_DEDUP_BY, so only the first counts for each key; name a field of the element too", last.Array)
	}
}

var timeType, textType = format.TypeOf(value.KindTime), format.TypeOf(value.KindString)
