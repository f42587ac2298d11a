package plan

import (
	"fmt"
	"slices"

	"github.com/sessionizer/sessionizer/internal/base/timetext"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
	"github.com/sessionizer/sessionizer/internal/sql/parse"
)

// binder turns a syntax tree into a plan. It reports mistakes through parse.Fail.
//
// Only STITCH, GROUP BY and window functions make stages. A subquery's columns are expressions that are substituted
// into the outer query, and its WHERE joins the filter of the latest stage. So until lowering, an expression may read
// the columns of any earlier stage. Two expressions with the same spelling are the same expression.
type binder struct {
	syntax parsedRequest

	// What the settings say.
	inputFormat         format.Input
	recordType, keyType *format.Type
	keepsKeyBytes       bool // whether a query without keys of its own writes each record's key unchanged
	functions           map[string]*expr.External
	timeFormat          timetext.Format
	timeFields          map[string]bool // see findTimeFields

	plan   Plan
	stages []*stageBuilder
	// inputScope is the innermost SELECT, which reads the input.
	inputScope *scope

	// Each field of the input is one leaf expression, which every reader of that field shares.
	fieldLeaves []*expr.Expr // in the order of first use
	leafByName  map[string]*expr.Expr
	fieldOf     map[*expr.Expr]format.Field
	// timeLeaf stands for an event's time, once TIME_FORMAT is applied.
	timeLeaf *expr.Expr
	// elements has the element of each UNNEST by its name, for the settings TIME, DEDUP_BY and FORGET_WHEN.
	elements map[string]*expr.Expr

	joins []*joinedTable // of all SELECTs
	// labelled has the tables whose lookups have their names in their spellings. See noteSpelling.
	labelled       map[string]bool
	tableSpelledAs map[string]*Table
	eventFieldOf   map[*expr.Expr]format.Field // see asEventField

	numberings map[*expr.Expr]numbering // by the result of each window function that numbers rows in order of time

	lastStages    map[*expr.Expr]int          // see lastStageRead
	itemSummaries map[*parse.Node]itemSummary // see summarize

	terms int // up to maxTerms
	calls int // up to maxCalls
}

// bindFunc binds an expression by the rules of the clause that it stands in.
type bindFunc func(*parse.Node) *expr.Expr

func newBinder(request *Request, syntax parsedRequest) *binder {
	b := &binder{
		syntax:         syntax,
		inputFormat:    request.Input,
		recordType:     request.Input.Value.RecordType(),
		keyType:        request.Input.Key.KeyType(),
		keepsKeyBytes:  request.Input.Key.HasFields() && !request.EncodesKey,
		functions:      map[string]*expr.External{},
		timeFormat:     request.Times,
		leafByName:     map[string]*expr.Expr{},
		fieldOf:        map[*expr.Expr]format.Field{},
		timeLeaf:       expr.TypedInput(EventTime, "_time", timeType),
		elements:       map[string]*expr.Expr{},
		labelled:       map[string]bool{},
		tableSpelledAs: map[string]*Table{},
		eventFieldOf:   map[*expr.Expr]format.Field{},
		numberings:     map[*expr.Expr]numbering{},
		lastStages:     map[*expr.Expr]int{},
		itemSummaries:  map[*parse.Node]itemSummary{},
	}
	b.timeLeaf.Times = expr.InUTC
	for _, function := range request.Functions {
		b.functions[function.Name] = function
	}
	return b
}

// compile binds and lowers the whole query.
func (b *binder) compile() *Plan {
	at := b.syntax.Select.At
	b.plan.Warnings = slices.Clone(b.syntax.Warnings)
	results := b.bindQuery(b.syntax.Select, nil)
	b.eventTime()
	eventID := b.bindEventID()

	if len(b.stages) == 0 {
		stage := b.newStage(at, Passing, results)
		stage.Keys = slices.Clone(eventID)
		b.plan.Output.Key = b.field(format.Field{Part: format.FromKey})
		if b.keepsKeyBytes {
			b.plan.Output.Key = b.field(format.Field{Part: format.FromKeyBytes})
		}
	}
	if stage := b.openStitching(); stage != nil {
		b.plan.Output.Key = stage.stitching.person
	}
	b.stages[0].EventID = eventID
	b.bindForgetWhen()
	b.bindEmission()

	b.lower(at, results)
	b.warnOfUnerasedKeys()
	b.warnOfUnreadTables()
	b.checkCopies(at)
	if output := &b.plan.Output; output.MayCap && slices.Contains(output.Names, format.CappedName) {
		parse.Fail(at, "a result that hits a cap has a member %s of its own; give the column another name with AS",
			format.CappedName)
	}
	return &b.plan
}

// bindEventID binds the parts of DEDUP_BY.
func (b *binder) bindEventID() []*expr.Expr {
	var id []*expr.Expr
	for _, n := range b.syntax.dedupBy {
		part := b.inputScope.bindRow(n, inEventID)
		if isConstant(part) {
			parse.Fail(n.At, "every event would have this same id; a field's name takes double quotes or none")
		}
		id = append(id, part)
	}
	b.warnOfSharedEventID(id)
	return id
}

// addFilter keeps only the rows that meet a condition, among the latest stage's results or else among the events.
func (b *binder) addFilter(condition *expr.Expr) {
	if stage := b.openStitching(); stage != nil {
		b.filterStitched(stage, condition)
		return
	}

	filter := &b.plan.Filter
	if len(b.stages) > 0 {
		filter = &b.stages[len(b.stages)-1].Having
	}
	*filter = and(*filter, condition)
}

func (b *binder) warn(message string, args ...any) {
	warning := fmt.Sprintf(message, args...)
	if !slices.Contains(b.plan.Warnings, warning) {
		b.plan.Warnings = append(b.plan.Warnings, warning)
	}
}
