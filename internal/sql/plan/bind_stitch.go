package plan

import (
	"slices"
	"strings"
	"time"

	"github.com/sessionizer/sessionizer/internal/base/suggest"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
	"github.com/sessionizer/sessionizer/internal/sql/parse"
)

// The columns that STITCH adds.
const (
	personName     = "person"
	personUserName = "person_user"
)

const (
	defaultLookback = 30 * time.Minute
	defaultRemember = 30 * 24 * time.Hour
)

var stitchArgumentNames = []string{"device", "user", "lookback", "remember", "reset_when"}

// stitching is the part of a Stitching stage that is being bound.
type stitching struct {
	// device and user are the ids as the query gives them, with their placeholders.
	device, user *expr.Expr
	// resets and keeps are the conditions behind ResetValue and KeepValue. Either may be nil.
	resets, keeps *expr.Expr
	// Lowering numbers these leaves.
	person, personUser *expr.Expr
	// unnestsBefore counts the UNNESTs that the query puts before STITCH.
	unnestsBefore int
}

// bindStitch makes the Stitching stage if FROM has STITCH, and adds that stage's columns to the rows of FROM.
func (s *scope) bindStitch() {
	call := s.query.Stitch
	if call == nil {
		return
	}
	s.checkStitchedRows(call)

	bound := &stitching{unnestsBefore: len(s.plan.Unnests)}
	spec := s.bindStitchArguments(call, bound)

	stage := s.newStage(call.At, Stitching, s.from)
	stage.Stitch = spec
	stage.stitching = bound
	stage.Keys = []*expr.Expr{stitchKey(expr.KnownID(bound.device), expr.KnownID(bound.user))}
	bound.person = s.computedColumn(stage, 0, personName, textType)
	bound.personUser = s.computedColumn(stage, 0, personUserName, bound.user.Type)
	s.plan.subject = newStitchedSubject(bound)

	s.addColumn(personName, bound.person)
	s.addColumn(personUserName, bound.personUser)
}

// checkStitchedRows refuses the rows of FROM unless STITCH can read them.
func (s *scope) checkStitchedRows(call *parse.Stitch) {
	switch {
	case len(s.stages) > 0 && s.stages[0].Kind == Stitching:
		parse.Fail(call.At, parse.OneStitch)
	case len(s.stages) > 0:
		parse.Fail(call.At, "STITCH reads single events, so it comes before any GROUP BY or window function; "+
			"put it in the innermost subquery")
	}
	for _, name := range []string{personName, personUserName} {
		if s.from.column(name) != nil {
			parse.Fail(call.At, "STITCH adds the column %s, and the subquery has one already; give that another name",
				name)
		}
	}
}

// bindStitchArguments sets the ids and the condition in bound, and returns the durations.
func (s *scope) bindStitchArguments(call *parse.Stitch, bound *stitching) Stitch {
	spec := Stitch{Lookback: defaultLookback, Remember: defaultRemember}
	given := map[string]bool{}
	for _, argument := range call.Arguments {
		if given[argument.Name] {
			parse.Fail(argument.NameAt, "%s is given twice; choose among ids with coalesce, and join conditions with OR",
				argument.Name)
		}
		given[argument.Name] = true

		switch n := argument.Args[0]; argument.Name {
		case "device":
			bound.device = s.bindID(n)
		case "user":
			bound.user = s.bindID(n)
		case "lookback":
			spec.Lookback = s.bindLinkLength(argument)
		case "remember":
			spec.Remember = s.bindLinkLength(argument)
		case "reset_when":
			bound.resets = s.bindResetCondition(n)
		default:
			parse.Fail(argument.NameAt, "STITCH has no argument %s; it has %s%s", argument.NameAt,
				strings.Join(stitchArgumentNames, ", "), suggest.Hint(argument.Name, stitchArgumentNames))
		}
	}

	switch {
	case bound.device == nil || bound.user == nil:
		parse.Fail(call.At, "STITCH needs both device and user, as in "+parse.StitchUsage)
	case equal(bound.device, bound.user):
		parse.Fail(call.At, "device and user are the same here, so nothing would be linked; "+
			"device is the id that an event has before a login, such as a cookie")
	}
	return spec
}

func (s *scope) bindID(n *parse.Node) *expr.Expr {
	id := s.bindRow(n, inStitch)
	if isConstant(id) {
		parse.Fail(n.At, "every event would have this same id; a field's name takes double quotes or none")
	}
	return id
}

// bindLinkLength binds lookback or remember. Zero links only the events that have one time.
func (s *scope) bindLinkLength(argument *parse.Node) time.Duration {
	n := argument.Args[0]
	length, ok := constantDuration(n, func(n *parse.Node) *expr.Expr { return s.bindRow(n, inStitch) })
	if !ok {
		parse.Fail(n.At, "%s must be a duration of up to 100 years, such as '30m' or INTERVAL '7' DAY", argument.Name)
	}
	return length
}

func (s *scope) bindResetCondition(n *parse.Node) *expr.Expr {
	condition := s.bindRow(n, inStitch)
	if v, constant := condition.Value(); constant && v.Kind != value.KindBool {
		parse.Fail(n.At, "reset_when takes a condition on the event, such as type = 'logout'")
	}
	return condition
}

// isPerson reports whether an expression is the column person that STITCH adds.
func (b *binder) isPerson(e *expr.Expr) bool {
	return len(b.stages) > 0 && b.stages[0].Kind == Stitching && e == b.stages[0].stitching.person
}

// openStitching returns the Stitching stage if that is the only stage so far, and otherwise nil.
func (b *binder) openStitching() *stageBuilder {
	if len(b.stages) == 1 && b.stages[0].Kind == Stitching {
		return b.stages[0]
	}
	return nil
}

// filterStitched keeps only the results of a Stitching stage that meet a condition. What does not depend on the person
// is computed before the stage, so that an event which fails it need not wait.
func (b *binder) filterStitched(stage *stageBuilder, condition *expr.Expr) {
	// An earlier condition may be there to keep some rows from the user's function.
	isGuarded := stage.Having != nil && condition.CallsExternal()
	function, args := condition.Parts()
	switch {
	case b.lastStageRead(condition) == 0 && !isGuarded:
		stage.stitching.keeps = and(stage.stitching.keeps, condition)
	case function == "AND":
		b.filterStitched(stage, args[0])
		b.filterStitched(stage, args[1])
	default:
		stage.Having = and(stage.Having, condition)
	}
}

// unnestBeforeStitching lets an UNNEST that the query puts after STITCH run before it, as every UNNEST must. The
// elements of an event have its ids and its time, so they get its person. An event with no elements must still identify
// and reset, and an event with several must reset only after the last.
func (b *binder) unnestBeforeStitching(stage *stageBuilder, unnest *Unnest) {
	if !unnest.KeepsEmpty {
		unnest.KeepsEmpty = true
		b.filterStitched(stage, mustCall(">", mustCall("cardinality", unnest.Array), expr.Constant(value.Int(0))))
	}
	if resets := stage.stitching.resets; resets != nil {
		unnest.IsLast = expr.TypedInput(0, "last of "+unnest.Name, format.TypeOf(value.KindBool))
		stage.stitching.resets = and(resets, unnest.IsLast)
	}
}

// checkStitchedTime refuses an event time that differs between the elements of an event that STITCH reads whole.
func (b *binder) checkStitchedTime(n *parse.Node, eventTime *expr.Expr) {
	if len(b.stages) == 0 || b.stages[0].Kind != Stitching {
		return
	}
	comesLater := func(leaf *expr.Expr) bool { return b.firstLevelOf(leaf) > b.stages[0].stitching.unnestsBefore }
	if slices.ContainsFunc(leaves(eventTime), comesLater) {
		parse.Fail(n.At, "STITCH needs the event time, and this one comes from an UNNEST after it; "+
			"unnest first, as in STITCH((SELECT e.* FROM batches, UNNEST(batch) AS e), ...)")
	}
}
