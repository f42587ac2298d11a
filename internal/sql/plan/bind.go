package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/sessionizer/sessionizer/internal/base/timetext"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
	"github.com/sessionizer/sessionizer/internal/sql/parse"
)

// binder turns a statement into a plan. It reports mistakes through fail.
//
// Only GROUP BY and window functions make stages. A subquery's columns are
// expressions that the outer query's take in, and its WHERE joins the filter of
// the stage before. So an expression may read the columns of any earlier stage,
// until lower.go passes them along. Two that are spelt the same are the same.
type binder struct {
	plan   Plan
	drafts []*draft

	input               format.Input
	recordType, keyType *format.Type
	keepsKey            bool // as it is written
	functions           map[string]*expr.External
	times               timetext.Format // as in Source
	formatted           map[string]bool // see timeFields

	fields   map[string]*expr.Expr
	sources  map[*expr.Expr]format.Field
	elements map[string]*expr.Expr // of each UNNEST, by its name
	named    []*expr.Expr          // the fields, in order
	origins  map[*expr.Expr]int    // the last stage that an expression reads; 0 for the event
	timeLeaf *expr.Expr
	contents map[*node]contents

	setting  *node  // TIME, or nil
	events   *scope // the SELECT that reads the input
	numbered bool   // whether columns are spelt with their stage
	terms    int
	calls    int // of aggregates and window functions
}

// draft is a stage in the making.
type draft struct {
	Stage
	number int // from 1

	start, end, reason, identity *expr.Expr // its results' columns
	aggregates                   map[string]boundAggregate
	analysis                     *analysis // if it has window functions
}

func newBinder(source *Source, setting *node, numbered bool) *binder {
	b := &binder{
		input: source.Input, times: source.Times, recordType: source.Input.Value.RecordType(), keyType: source.Input.Key.KeyType(),
		keepsKey: source.Input.Key.HasFields() && !source.EncodesKey, functions: map[string]*expr.External{},
		fields: map[string]*expr.Expr{}, sources: map[*expr.Expr]format.Field{}, elements: map[string]*expr.Expr{},
		contents: map[*node]contents{}, origins: map[*expr.Expr]int{}, timeLeaf: instant(EventTime, "_time"), setting: setting, numbered: numbered,
	}
	for _, f := range source.Functions {
		b.functions[f.Name] = f
	}
	return b
}

// bind returns the plan. eventID is DEDUP_BY.
func (b *binder) bind(s *statement, eventID []*node) *Plan {
	rows := b.query(s, nil)
	b.eventTime()
	var id []*expr.Expr
	for _, n := range eventID {
		e := b.events.overRows(n, inEventID)
		if _, constant := e.Value(); constant {
			parse.Fail(n.at, "every event would have this same id; a field's name takes double quotes or none")
		}
		id = append(id, e)
	}
	b.checkEventID(id)
	if len(b.drafts) == 0 {
		b.newStage(s.at, Passing, rows).Keys = slices.Clone(id)
		b.plan.Output.Key = b.field(format.Field{Source: format.FromKey})
		if b.keepsKey {
			b.plan.Output.Key = b.field(format.Field{Source: format.FromKeyBytes})
		}
	}
	b.drafts[0].EventID = id
	b.lower(s.at, rows)
	b.checkCopies(s.at)
	if b.plan.Output.MayCap && slices.Contains(b.plan.Output.Names, format.CappedName) {
		parse.Fail(s.at, "a result that hits a cap has a member %s of its own; give the column another name with AS", format.CappedName)
	}
	return &b.plan
}

// newStage adds a stage that reads the given rows.
func (b *binder) newStage(at parse.Span, kind Kind, in *relation) *draft {
	if in.running {
		parse.Fail(at, "this reads aggregates that have no window, which keep changing, so it would count each many times; put one in their GROUP BY, such as TUMBLE('1h')")
	}
	if len(b.drafts) == maxStages {
		parse.Fail(at, "the query has more than %d stages", maxStages)
	}
	d := &draft{Stage: Stage{Kind: kind, Time: in.time}, number: len(b.drafts) + 1, aggregates: map[string]boundAggregate{}}
	d.start, d.end = b.column(d, StartColumn, "window_start", timeType), b.column(d, EndColumn, "window_end", timeType)
	d.start.Times, d.end.Times = expr.InUTC, expr.InUTC
	d.reason, d.identity = b.column(d, ReasonColumn, closeReason+"()", textType), b.column(d, IdentityColumn, "key()", nil)
	b.drafts = append(b.drafts, d)
	if in.window != nil && !in.events {
		d.Reach = in.window.step
	}
	return d
}

// column returns an expression for something that a stage computes.
func (b *binder) column(d *draft, index int, name string, t *format.Type) *expr.Expr {
	if b.numbered {
		name += fmt.Sprint("@", d.number)
	}
	return b.leaf(d, index, name, t)
}

func (b *binder) leaf(d *draft, index int, name string, t *format.Type) *expr.Expr {
	e := expr.TypedInput(index, name, t)
	b.origins[e] = d.number
	return e
}

func (b *binder) origin(e *expr.Expr) int {
	origin, known := b.origins[e]
	if _, args := e.Parts(); !known {
		for _, arg := range args {
			origin = max(origin, b.origin(arg))
		}
		b.origins[e] = origin
	}
	return origin
}

func (b *binder) field(f format.Field) *expr.Expr {
	f.Qualified = f.Source == format.FromValue && !f.Presence && b.isQualified(f.Path)
	name := f.String()
	if known := b.fields[name]; known != nil {
		if !f.Optional {
			b.sources[known] = f
		}
		return known
	}
	e := expr.TypedInput(0, name, b.fieldType(f))
	if f.Source == format.FromKafkaTime {
		e.Times = expr.InUTC
	}
	b.fields[name] = e
	b.sources[e] = f
	b.named = append(b.named, e)
	return b.noteTimeField(e)
}

// isQualified reports whether a path may start with the name or the alias of the table that is the input.
// Of a name with dots, such as a topic's, the last part will do.
func (b *binder) isQualified(path format.Path) bool {
	if len(path) < 2 || path[1].IsIndex || path[0].Name == "" {
		return false
	}
	table := b.events.statement.table
	names := []string{table, table[strings.LastIndexByte(table, '.')+1:], b.events.alias}
	return slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, path[0].Name) })
}

// filter keeps, of the latest stage's rows, those that meet a condition.
func (b *binder) filter(condition *expr.Expr) {
	all := &b.plan.Filter
	if len(b.drafts) > 0 {
		all = &b.drafts[len(b.drafts)-1].Having
	}
	if *all != nil {
		condition = call("AND", *all, condition)
	}
	*all = condition
}

// call is expr.Call for the planner's own calls, which are sound, and read no text as a time.
func call(name string, args ...*expr.Expr) *expr.Expr { return sound(expr.Call(name, args...)) }

// call is for those that may.
func (b *binder) call(name string, args ...*expr.Expr) *expr.Expr {
	return sound(expr.CallIn(b.times.Zone(), name, args...))
}

func sound(e *expr.Expr, err error) *expr.Expr {
	if err != nil {
		panic(err)
	}
	return e
}

func (b *binder) warn(message string, args ...any) {
	if warning := fmt.Sprintf(message, args...); !slices.Contains(b.plan.Warnings, warning) {
		b.plan.Warnings = append(b.plan.Warnings, warning)
	}
}

// eventTime returns the plan's Time. From now on no window can name another.
func (b *binder) eventTime() *expr.Expr {
	switch {
	case b.plan.Time != nil:
	case b.setting == nil:
		b.plan.Time = b.field(format.Field{Source: format.FromKafkaTime})
	default:
		b.setEventTime(b.setting, b.events.overRows(b.setting, inTime))
	}
	return b.plan.Time
}

func (b *binder) setEventTime(n *node, e *expr.Expr) {
	if _, constant := e.Value(); constant {
		parse.Fail(n.at, "the event time is a constant; a field's name takes double quotes or none")
	}
	if b.readsTime(e) {
		parse.Fail(n.at, "_time is the event time, so it cannot define it; name a field, or _kafka_time")
	}
	b.plan.Time = e
}

func (b *binder) readsTime(e *expr.Expr) (reads bool) {
	visitLeaves(e, func(leaf *expr.Expr) { reads = reads || leaf == b.timeLeaf })
	return reads
}

func visitLeaves(e *expr.Expr, visit func(*expr.Expr)) {
	_, args := e.Parts()
	for _, arg := range args {
		visitLeaves(arg, visit)
	}
	if len(args) == 0 {
		visit(e)
	}
}

// visibleTable is a WITH query, and those that it can read.
type visibleTable struct {
	commonTable
	outer *visibleTable
	used  bool
}

// query binds a SELECT, with all that it reads.
func (b *binder) query(s *statement, tables *visibleTable) *relation {
	outer := tables
	for _, table := range s.with {
		tables = &visibleTable{commonTable: table, outer: tables}
	}
	sc := &scope{binder: b, statement: s, alias: s.tableAlias}
	sc.in = sc.from(tables)
	if sc.in.maker != nil {
		sc.in.maker.Once = !sc.in.running
	}
	for ; tables != outer; tables = tables.outer {
		if !tables.used {
			b.warn("nothing reads the WITH query %s; FROM %s reads the input", tables.name.text, b.events.statement.table)
		}
	}
	sc.joinUnnests()
	return sc.bindSelect()
}

func (s *scope) from(tables *visibleTable) *relation {
	if s.statement.subquery != nil {
		return s.query(s.statement.subquery, tables)
	}
	for ; tables != nil; tables = tables.outer {
		if strings.EqualFold(tables.name.text, s.statement.table) {
			tables.used, s.alias = true, cmp.Or(s.alias, s.statement.table)
			return s.query(tables.query, tables.outer)
		}
	}
	s.events = s
	return &relation{isInput: true, events: true, time: s.timeLeaf, columns: []namedColumn{{value: s.field(format.Field{Source: format.FromRecord})}}}
}
