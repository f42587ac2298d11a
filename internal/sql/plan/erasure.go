package plan

import (
	"fmt"
	"slices"

	"github.com/sessionizer/sessionizer/internal/sql/expr"
	"github.com/sessionizer/sessionizer/internal/sql/parse"
)

// An event that meets FORGET_WHEN is a request. Its subject is its key in the first stage, of which it may name only
// some parts. In a plan that stitches, its subject is its person instead. The condition is no part of a plan's
// identity, and where a stage has the subject follows from the stages alone. So a replica without the setting carries
// out the requests that others send it.

// SubjectPlaces says where a stage's rows have the parts of a subject.
type SubjectPlaces struct {
	// InKeys and InValues have, for each of those parts, its index among the stage's Keys or Values, or else -1.
	// Only a stage of window functions has parts in its Values, since an aggregate cannot give a row back.
	InKeys, InValues []int
	// OfKeys has, for each of the stage's Keys, the part that it is, or else -1.
	OfKeys []int

	// areAlternatives means that each part names the whole subject.
	areAlternatives bool
}

// Deciding returns those of a subject's named parts that a row of the stage must match. That is all of them, unless the
// plan stitches. Then it is only the first that the stage has, in its keys if possible.
func (p SubjectPlaces) Deciding(named []int) []int {
	if !p.areAlternatives {
		return named
	}
	for _, places := range [][]int{p.InKeys, p.InValues} {
		for i, part := range named {
			if places[part] >= 0 {
				return named[i : i+1]
			}
		}
	}
	return named
}

// SubjectParts returns the parts of a subject. A query that holds nothing for any key has none.
func (p *Plan) SubjectParts() []*expr.Expr {
	switch p.Stages[0].Kind {
	case Passing:
		return nil
	case Stitching:
		return p.subject.parts[:]
	}
	return p.Stages[0].Keys
}

// OptionalPart is a part of a subject that a request need not have.
type OptionalPart struct {
	Index int
	// Fields are the inputs that the part is computed from, besides the event's time and the required parts. A request
	// that has none of them does not name the part, even if that has a value, as coalesce(device, 'other') or a day has.
	Fields []*expr.Expr
}

// sortParts sets the plan's RequiredParts and OptionalParts. It must come before lowering, which may replace the
// condition or a part with an input that an UNNEST computes.
func (b *binder) sortParts(parts []*expr.Expr) {
	isRequired := func(part *expr.Expr) bool { return asksFor(b.plan.ForgetWhen, b.asEventField(part)) }
	asksForAny := slices.ContainsFunc(parts, isRequired)
	alwaysThere := []*expr.Expr{b.timeLeaf, b.plan.Time}
	for index, part := range parts {
		if !asksForAny || isRequired(part) {
			b.plan.RequiredParts = append(b.plan.RequiredParts, index)
			alwaysThere = append(alwaysThere, part, b.asEventField(part))
		}
	}
	for index, part := range parts {
		if !slices.Contains(b.plan.RequiredParts, index) {
			// Every request has a value for whether it has a field.
			isPresence := func(leaf *expr.Expr) bool { return b.fieldOf[leaf].Presence }
			fields := slices.DeleteFunc(fieldsOf(part, alwaysThere), isPresence)
			b.plan.OptionalParts = append(b.plan.OptionalParts, OptionalPart{Index: index, Fields: fields})
		}
	}
}

// fieldsOf returns the inputs that an expression reads, outside of some other expressions.
func fieldsOf(e *expr.Expr, excepted []*expr.Expr) (fields []*expr.Expr) {
	if isConstant(e) || containsEqual(excepted, e) {
		return nil
	}
	function, args := e.Parts()
	if function == "" {
		return []*expr.Expr{e}
	}
	for _, arg := range args {
		fields = append(fields, fieldsOf(arg, excepted)...)
	}
	return fields
}

// asksFor reports whether `e IS NOT NULL` is among the conditions that AND joins.
func asksFor(condition, e *expr.Expr) bool {
	function, args := condition.Parts()
	switch function {
	case "AND":
		return slices.ContainsFunc(args, func(arg *expr.Expr) bool { return asksFor(arg, e) })
	case "NOT":
		test, operands := args[0].Parts()
		return test == "IS NULL" && equal(operands[0], e)
	}
	return false
}

// SubjectPlaces returns the places of a subject's parts in a stage. Stages are numbered from 0.
func (p *Plan) SubjectPlaces(number int) SubjectPlaces {
	stage := &p.Stages[number]
	if p.Stitches() {
		return p.subject.places(stage)
	}
	parts := p.SubjectParts()
	return SubjectPlaces{
		InKeys:   indexesIn(stage.Keys, parts),
		InValues: indexesIn(stage.erasableValues(), parts),
		OfKeys:   indexesIn(parts, stage.Keys),
	}
}

// erasableValues returns the stage's Values if an erasure can find rows by them, and otherwise nil.
func (s *Stage) erasableValues() []*expr.Expr {
	if s.Kind != Analyzing {
		return nil
	}
	return s.Values
}

// indexesIn returns the index in a list of each wanted expression, or -1.
func indexesIn(list, wanted []*expr.Expr) []int {
	indexes := make([]int, len(wanted))
	for i, e := range wanted {
		indexes[i] = slices.IndexFunc(list, func(listed *expr.Expr) bool { return equal(listed, e) })
	}
	return indexes
}

// bindForgetWhen binds FORGET_WHEN. The stages must be known, and not yet lowered.
func (b *binder) bindForgetWhen() {
	n := b.syntax.forgetWhen
	if n == nil {
		return
	}
	b.plan.ForgetWhen = b.inputScope.bindRow(n, inForgetWhen)
	if isConstant(b.plan.ForgetWhen) {
		parse.Fail(n.At, "this is the same for every event; write a condition, such as type = 'forget'")
	}

	first := b.stages[0]
	if first.Kind != Passing && len(first.Keys) == 0 {
		parse.Fail(n.At, "the query's first stage has no key, so a request cannot say whose data to erase; "+
			"group or partition by the user first")
	}
	if first.Kind == Passing {
		return
	}
	if first.Kind == Stitching {
		b.plan.RequiredParts = []int{PersonPart}
		return
	}
	b.sortParts(first.Keys)
	if len(first.Keys) == 1 {
		return
	}
	for _, part := range first.Keys {
		if fixes(b.plan.ForgetWhen, b.asEventField(part)) {
			b.warn("SESSIONIZER_FORGET_WHEN fixes %s, which is a part of the key, so a request leaves the keys with any "+
				"other %[1]s; mark requests by another field, and name whose data they erase, as in "+
				"`AND user_id IS NOT NULL`", part)
		}
	}
}

// fixes reports whether a condition compares an expression with constants, in a way that can make it true.
func fixes(condition, e *expr.Expr) bool {
	function, args := condition.Parts()
	switch function {
	case "AND", "OR":
		return slices.ContainsFunc(args, func(arg *expr.Expr) bool { return fixes(arg, e) })
	case "=", "IN":
		return containsEqual(args, e) && slices.ContainsFunc(args, isConstant)
	}
	return false
}

// warnOfUnerasedKeys warns of each later stage that may keep an erased key itself.
func (b *binder) warnOfUnerasedKeys() {
	if b.plan.ForgetWhen == nil {
		return
	}
	for number := 1; number < len(b.plan.Stages); number++ {
		if effect, keepsKey := b.plan.describeErasure(number); keepsKey {
			b.warn("SESSIONIZER_FORGET_WHEN cannot erase all of a key: stage %d %s", number+1, effect)
		}
	}
}

// explainErasure says what a request erases in each stage.
func (p *Plan) explainErasure(text *explanation) {
	if p.ForgetWhen == nil {
		return
	}
	text.heading("Erasure")
	text.item("when", text.words(p.ForgetWhen))

	parts := p.SubjectParts()
	switch required := p.RequiredParts; {
	case p.Stitches():
		text.item("erases", "the request's user, also from each device that remembers them; "+
			"or its device, if it has no user")
	case len(required) == 0:
		text.item("erases", "nothing, since the query holds nothing for a key; a request gives no result")
		return
	case len(required) == len(parts):
		text.item("erases", "the request's "+text.terms(p.Stages[0].Keys...))
	default:
		var named []*expr.Expr
		for _, index := range required {
			named = append(named, parts[index])
		}
		text.item("erases", "each key that has the request's "+text.terms(named...)+
			"; another part matches any value if the request lacks it")
	}
	for number := 1; number < len(p.Stages); number++ {
		effect, _ := p.describeErasure(number)
		text.item(fmt.Sprint("stage ", number+1), effect)
	}
}

// describeErasure says what a request does to a later stage, and whether that stage may keep the key itself.
func (p *Plan) describeErasure(number int) (effect string, keepsKey bool) {
	stage := &p.Stages[number]
	if p.Stitches() {
		return p.subject.describeErasure(stage)
	}

	places := p.SubjectPlaces(number)
	var reach erasureReach
	for i, part := range p.SubjectParts() {
		switch {
		case places.InKeys[i] >= 0:
			reach.inKeys = append(reach.inKeys, part)
		case places.InValues[i] >= 0:
			reach.inRows = append(reach.inRows, part)
		case stage.takes(part):
			reach.kept = append(reach.kept, part)
		}
	}

	found := slices.Concat(reach.inKeys, reach.inRows)
	proviso := ""
	if len(found) < len(places.InKeys) {
		proviso = ", if the request names no more than " + describeAll(found)
	}
	return reach.describe(stage, proviso)
}

// erasureReach sorts the parts of a subject by where a later stage has them.
type erasureReach struct {
	inKeys, inRows []*expr.Expr
	kept           []*expr.Expr // the stage has only computed something from these
}

// describe gives the results of Plan.describeErasure. The proviso follows any promise that the stage loses the key.
func (r erasureReach) describe(stage *Stage, proviso string) (effect string, keepsKey bool) {
	until := "until its window ends"
	if !stage.HasWindow() {
		until = "for as long as it needs that"
	}

	switch {
	case len(r.kept) > 0:
		return fmt.Sprintf("keeps what it has computed from %s, %s", describeAll(r.kept), until), true
	case len(r.inKeys)+len(r.inRows) == 0:
		return "does not have the key, and keeps what the key's rows have added", false
	case len(r.inRows) == 0:
		return "loses the key" + proviso, false
	case stage.Fixed.IsSet() && stage.Over.Whole && stage.Over.Top.Limit == 0:
		return "loses the rows that carry the key" + proviso, false
	case stage.Fixed.IsSet() && stage.Over.Top.Limit > 0:
		return fmt.Sprintf("keeps the %s of each candidate for the top, %s", describeAll(r.inRows), until), true
	}
	return fmt.Sprintf("keeps the %s of each row that the watermark has passed, %s", describeAll(r.inRows), until), true
}

// takes reports whether the stage's keys or values are computed from an expression, or hold whole events.
func (s *Stage) takes(wanted *expr.Expr) bool {
	var reads func(e *expr.Expr) bool
	reads = func(e *expr.Expr) bool {
		_, args := e.Parts()
		isWholeEvent := len(args) == 0 && e.String() == "*"
		return isWholeEvent || equal(e, wanted) || slices.ContainsFunc(args, reads)
	}
	return slices.ContainsFunc(slices.Concat(s.Keys, s.Values), reads)
}
