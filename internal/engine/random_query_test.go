package engine_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// relation is a query in our SQL and in DuckDB's, on which another layer can be built.
//
// Its rows have two keys, k and g; an integer n, an exact float x and a string s, which later layers read; and two
// columns, r1 and r2, which they do not. DuckDB's rows also have the time ts in microseconds, the position pos, and
// the window's bounds ws and we.
type relation struct {
	dialects
	events        bool // the rows are events, and not aggregates
	windowed      bool
	bounded       bool // their windows have a longest length
	copied        bool // HOP has repeated rows, so nothing sets them apart
	running       bool
	sessionsByKey bool // the rows are sessions by k alone
}

var resultColumns = []string{"n", "x", "s", "r1", "r2"}

// queryGenerator draws random queries.
type queryGenerator struct {
	*rand.Rand
	ttl int // STATE_TTL, in seconds
}

func (g queryGenerator) pick(choices ...string) string { return pick(g.Rand, choices...) }

func commaList(lists ...[]string) string { return strings.Join(slices.Concat(lists...), ", ") }

func (g queryGenerator) query() relation {
	q := relation{events: true}
	q.ours = "e"
	q.duck = "(SELECT *, t * 1000000 AS ts, id AS pos, 0 AS ws, 0 AS we FROM e)"
	for layers := 1 + g.IntN(3); layers > 0 && !q.running; layers-- {
		switch roll := g.IntN(10); {
		case roll < 1:
			q = g.projection(q)
		case roll < 5 || q.copied:
			q = g.aggregation(q, layers == 1)
		default:
			q = g.analysis(q)
		}
		q.ours = "(" + q.ours + ")"
		q.duck = "(" + q.duck + ")"
	}

	ours := "SELECT k, g, n, x, s, r1, r2, epoch_us(_timestamp) AS ts"
	duck := "SELECT k, g, n, x, s, r1, r2, ts"
	if q.windowed {
		ours += ", epoch_us(window_start) AS ws, epoch_us(window.end) AS we"
		duck += ", ws, we"
	}
	q.duck = duck + " FROM " + q.duck
	if g.IntN(2) == 0 {
		q.ours = "WITH last AS " + q.ours + " " + ours + " FROM last"
	} else {
		q.ours = ours + " FROM " + q.ours
	}
	return q
}

func (g queryGenerator) condition() string {
	return g.pick("n > 2", "n IS NULL OR x < 3", "s <> 'p'", "NOT (n BETWEEN 3 AND 4)", "coalesce(x, 0) + n > 3",
		"g IN ('u', 'v')")
}

func (g queryGenerator) keys() []string { return strings.Fields(g.pick("k", "k", "g", "k g", "")) }

func (g queryGenerator) projection(in relation) relation {
	const list = "SELECT k, g, coalesce(n, 1) * 2 AS n, x - n AS x, CASE WHEN n > 3 THEN s ELSE 'z' END AS s, " +
		"n / 4 AS r1, s || g AS r2"
	where := " WHERE " + g.condition()
	in.ours = list + " FROM " + in.ours + where
	in.duck = list + ", ts, pos, ws, we FROM " + in.duck + where
	return in
}

// randomWindow is a window in our SQL, and DuckDB's rows with that window's bounds as ws2 and we2.
type randomWindow struct {
	ours, duckRows   string
	isSession, isHop bool
	isUnbounded      bool
}

func (g queryGenerator) window(in relation, keys []string, mayGoByStart bool) randomWindow {
	switch roll := g.IntN(10); {
	case roll < 3 && in.windowed:
		return randomWindow{
			ours:        g.pick("window", "window_start, window_end"),
			duckRows:    "(SELECT *, ws AS ws2, we AS we2 FROM " + in.duck + ")",
			isUnbounded: !in.bounded,
		}
	case roll < 3:
		return randomWindow{ours: "INSTANT()", duckRows: "(SELECT *, ts AS ws2, ts + 1 AS we2 FROM " + in.duck + ")"}
	case roll < 5 && !slices.Contains(keys, "g"): // g can be NULL, and a session's key cannot
		gap := 1 + g.IntN(12)
		limit := g.pick("", ", max_duration => '100d'") // which no session reaches
		return randomWindow{
			ours:        fmt.Sprintf("SESSION('%ds'%s)", gap, limit),
			isUnbounded: limit == "",
			duckRows:    duckSessions(in.duck, keys, gap),
			isSession:   true,
		}
	}
	return g.fixedWindow(in, mayGoByStart)
}

// duckSessions gives each row its session's start as visit, and the session's bounds. The gap is in seconds.
func duckSessions(rows string, keys []string, gap int) string {
	return fmt.Sprintf(`(SELECT *, min(ts) OVER v AS ws2, max(ts) OVER v + %[3]d AS we2 FROM (
		SELECT *, max(starts) OVER (PARTITION BY %[2]s ORDER BY ts) AS visit FROM (
		SELECT *, CASE WHEN ts - lag(ts) OVER (PARTITION BY %[2]s ORDER BY ts) < %[3]d THEN NULL ELSE ts END AS starts
		FROM %[1]s))
		WINDOW v AS (PARTITION BY %[2]s, visit))`, rows, commaList([]string{"1"}, keys), gap*micros)
}

// plainAggregates lists the aggregates that both dialects spell alike, by the first letter of the column they give.
var plainAggregates = map[string][]string{
	"n": {"count(*)", "count(n)", "count(DISTINCT s)", "sum(n)", "min(n)", "max(n)"},
	"x": {"sum(x)", "min(x)", "max(x)"},
	"s": {"min(s)", "max(s)"},
	"r": {"avg(x)", "avg(n)", "stddev(n)", "var_pop(x)", "bool_or(n > 4)", "bool_and(n > 1)", "count(DISTINCT n)"},
}

// aggregate returns an aggregate for a column. duckOrder is DuckDB's order of the rows, or empty if they have
// none. duckOver is DuckDB's OVER clause, if any.
func (g queryGenerator) aggregate(column, duckOrder, duckOver string) dialects {
	if g.IntN(4) == 0 {
		return g.everydayAggregate(column, duckOrder, duckOver)
	}
	call := inBoth(g.pick(plainAggregates[column]...))
	var duckFilters []string
	duckIndex := ""

	// For an aggregate that depends on the order, DuckDB makes a list, and takes an element from it.
	if duckOrder != "" && g.IntN(3) == 0 {
		value := strings.Replace(column, "r", "n", 1)
		name := g.pick("first", "last", "max_by", "array_agg")
		if name == "array_agg" && column != "r" {
			name = "first"
		}
		call.ours = name + "(" + value + ")"
		duckFilters = append(duckFilters, value+" IS NOT NULL")
		if name == "max_by" {
			call.ours = "max_by(" + value + ", x)"
			duckOrder = "x DESC, " + duckOrder
			duckFilters = append(duckFilters, "x IS NOT NULL")
		}
		call.duck = "list(" + value + " ORDER BY " + duckOrder + ")"
		duckIndex = map[string]string{"first": "[1]", "last": "[-1]", "max_by": "[1]"}[name]
	}

	if g.IntN(4) == 0 {
		condition := g.condition()
		call.ours += " FILTER (WHERE " + condition + ")"
		duckFilters = append(duckFilters, "("+condition+")")
	}
	if len(duckFilters) > 0 {
		call.duck += " FILTER (WHERE " + strings.Join(duckFilters, " AND ") + ")"
	}
	call.duck = "(" + call.duck + duckOver + ")" + duckIndex
	return call
}

func (g queryGenerator) aggregation(in relation, isLast bool) relation {
	keys := g.keys()
	w := g.window(in, keys, true)
	out := relation{windowed: true, bounded: !w.isUnbounded, sessionsByKey: w.isSession && len(keys) == 1}
	groupBy := dialects{ours: commaList(keys, []string{w.ours}), duck: commaList(keys, []string{"ws2", "we2"})}
	duckTimes := "we2 - 1 AS ts, ws2 AS ws, we2 AS we"

	mayRun := isLast && g.ttl > 1000 && len(keys) > 0
	if mayRun && g.IntN(4) == 0 {
		out = relation{running: true}
		w.duckRows = in.duck
		groupBy = inBoth(commaList(keys))
		duckTimes = "max(ts) AS ts"
	}

	var ours, duck []string
	for _, key := range []string{"k", "g"} {
		if !slices.Contains(keys, key) {
			key = "'u' AS " + key
		}
		ours = append(ours, key)
		duck = append(duck, key)
	}
	duckOrder := ""
	if in.events && !in.copied {
		duckOrder = "src.ts, src.pos"
	}
	for _, column := range resultColumns {
		call := g.aggregate(column[:1], duckOrder, "")
		ours = append(ours, call.ours+" AS "+column)
		duck = append(duck, call.duck+" AS "+column)
	}

	having := g.pick("", "", " HAVING count(*) > 1", " HAVING count(*) % 3 <> 0")
	out.ours = fmt.Sprintf("SELECT %s FROM %s GROUP BY %s%s", commaList(ours), in.ours, groupBy.ours, having)
	out.duck = fmt.Sprintf("SELECT %s, 0 AS pos, %s FROM %s src GROUP BY %s%s",
		commaList(duck), duckTimes, w.duckRows, groupBy.duck, having)
	return out
}

// rangeUnit says what the offset of a RANGE is in.
type rangeUnit int

const (
	noOffsets rangeUnit = iota
	numberOffsets
	timeOffsets
)

// randomOrder is the ORDER BY of a window function, which is empty for none.
type randomOrder struct {
	dialects
	duckTotal string // DuckDB's order with our rule for ties, or empty if SQL cannot spell that rule
	unit      rangeUnit
}

func (g queryGenerator) order(in relation, keys []string, running bool) randomOrder {
	o := randomOrder{dialects: dialects{ours: "_time", duck: "ts"}, unit: timeOffsets}
	switch roll := g.IntN(10); {
	case roll < 6 && running && in.sessionsByKey && slices.Contains(keys, "k"):
		o.dialects = dialects{ours: "window_start", duck: "ws"}
	case roll < 6 && !running:
		column := g.pick("n", "x", "s")
		o = randomOrder{dialects: inBoth(column + g.pick("", " DESC") + g.pick("", "", " NULLS FIRST"))}
		if column != "s" {
			o.unit = numberOffsets
		}
	case roll < 7 && in.events:
		return randomOrder{duckTotal: "ts, pos"}
	}

	addKeys := func(ours, duck string) {
		o.ours += ", " + ours
		o.duck += ", " + duck
		o.unit = noOffsets
	}
	if g.IntN(4) == 0 {
		second := g.pick("s", "n DESC", "g NULLS FIRST")
		addKeys(second, second)
	}

	if in.events {
		o.duckTotal = o.duck + ", pos"
	} else if g.IntN(3) > 0 { // otherwise aggregates may tie, and then have no order that SQL can spell
		addKeys("k, g, window_start, window_end", "k, g, ws, we")
		o.duckTotal = o.duck
	}
	return o
}

// frame returns a frame, which is empty for the default, and whether it is in ROWS.
func (g queryGenerator) frame(o randomOrder, running bool) (frame dialects, inRows bool) {
	inRows = o.duckTotal != "" && g.IntN(2) == 0
	bounds := []string{"UNBOUNDED PRECEDING", "# PRECEDING", "CURRENT ROW", "# FOLLOWING", "UNBOUNDED FOLLOWING"}
	if !inRows && o.unit == noOffsets {
		bounds = []string{"UNBOUNDED PRECEDING", "CURRENT ROW", "UNBOUNDED FOLLOWING"}
	}
	start := g.IntN(len(bounds) - 1)
	if running { // its partition never ends
		bounds = bounds[:len(bounds)-1]
	}
	end := max(1, start+g.IntN(len(bounds)-start))
	if g.IntN(4) == 0 && !inRows {
		return dialects{}, false
	}

	unit := " RANGE"
	if inRows {
		unit = " ROWS"
	}
	frame = inBoth(unit + " BETWEEN " + bounds[start] + " AND " + bounds[end])
	for strings.Contains(frame.ours, "#") {
		n := g.IntN(1 + g.IntN(40))
		if running && !inRows { // a longer frame would keep its key beyond STATE_TTL
			n = min(n, (g.ttl-1)/2)
		}
		offset := inBoth(fmt.Sprint(n))
		if !inRows && o.unit == timeOffsets {
			offset.ours = fmt.Sprintf(g.pick("INTERVAL '%d' SECOND", "'%ds'", "%d"), n)
			offset.duck = fmt.Sprint(n * micros)
		}
		frame.ours = strings.Replace(frame.ours, "#", offset.ours, 1)
		frame.duck = strings.Replace(frame.duck, "#", offset.duck, 1)
	}
	return frame, inRows
}

func overClause(partition, order, frame string) string {
	if order != "" {
		order = " ORDER BY " + order
	}
	return " OVER (" + partition + order + frame + ")"
}

// unframedFunctions returns the functions without a frame that can give a column: those in which peers share a
// result, and those that need a total order.
func (g queryGenerator) unframedFunctions(column string, o randomOrder, running bool) (byPeers, byPosition []string) {
	byPeers = map[string][]string{"n": {"rank()", "dense_rank()"}, "r": {"rank()"}}[column]
	seesAll := !running && column == "r"
	if seesAll {
		byPeers = append(byPeers, "percent_rank()", "cume_dist()")
	}
	if o.duckTotal == "" {
		return byPeers, nil
	}

	value := strings.Replace(column, "r", "s", 1)
	offset := g.IntN(4) - g.IntN(2)
	byPosition = []string{
		"lag(" + value + ")",
		"lead(" + value + ")",
		fmt.Sprintf("lag(%s, %d, %[1]s)", value, offset),
		fmt.Sprintf("lead(%s, %d)", value, offset),
		"lag(" + value + " IGNORE NULLS)",
	}
	if column == "n" {
		byPosition = append(byPosition, "row_number()", "row_number()")
	}
	if seesAll {
		byPosition = append(byPosition, fmt.Sprintf("ntile(%d)", 1+g.IntN(9)), "lead(s IGNORE NULLS)")
	}
	return byPeers, byPosition
}

// windowFunction returns a window function for a column, over our named window w and DuckDB's PARTITION BY.
func (g queryGenerator) windowFunction(column, duckPartition string, o randomOrder, running bool) dialects {
	unframed := func(call, duckOrder string) dialects {
		return dialects{ours: call + overClause("w", o.ours, ""), duck: call + overClause(duckPartition, duckOrder, "")}
	}
	byPeers, byPosition := g.unframedFunctions(column, o, running)
	switch roll := g.IntN(10); {
	case roll < 2 && len(byPeers) > 0:
		return unframed(g.pick(byPeers...), o.duck)
	case roll < 4 && len(byPosition) > 0:
		return unframed(g.pick(byPosition...), o.duckTotal)
	}

	frame, inRows := g.frame(o, running)
	for running && o.ours == "" && !inRows { // all rows would be peers, in a partition that never ends
		frame, inRows = g.frame(o, running)
	}
	over := overClause("w", o.ours, frame.ours)
	duckOver := overClause(duckPartition, o.duck, frame.duck)
	if inRows {
		duckOver = overClause(duckPartition, o.duckTotal, frame.duck)
	}

	nth := 1 + g.IntN(3)
	if o.duckTotal == "" || g.IntN(3) > 0 {
		call := g.aggregate(column, o.duckTotal, duckOver)
		call.ours += over
		return call
	}

	// DuckDB takes the element from a list of the frame's values.
	value := strings.Replace(column, "r", "s", 1)
	list := "(list(" + value + " ORDER BY " + o.duckTotal + ")" + duckOver + ")"
	return pick(g.Rand,
		dialects{ours: "first_value(" + value + ")" + over, duck: list + "[1]"},
		dialects{ours: "last_value(" + value + ")" + over, duck: list + "[-1]"},
		dialects{ours: fmt.Sprintf("nth_value(%s, %d)%s", value, nth, over), duck: fmt.Sprintf("%s[%d]", list, nth)},
	)
}

// analysisColumns returns the columns of a layer of window functions, each with an underscore after its name, and
// any QUALIFY. Sometimes the only function is a ranking, of which only the top is kept.
func (g queryGenerator) analysisColumns(
	in relation, keys []string, duckPartition string, running bool,
) (list dialects, qualify string) {
	list = inBoth("k, g")
	add := func(computed dialects, name string) {
		list.ours += ", " + computed.ours + " AS " + name
		list.duck += ", " + computed.duck + " AS " + name
	}

	o := g.order(in, keys, running)
	wantsTop := g.IntN(5) == 0
	if !wantsTop || o.ours == "" || o.duckTotal == "" {
		for _, column := range resultColumns {
			if !wantsTop && g.IntN(6) == 0 {
				o = g.order(in, keys, running)
			}
			add(g.windowFunction(column[:1], duckPartition, o, running), column+"_")
		}
		return list, ""
	}

	ranking := g.pick("rank()", "dense_rank()", "row_number()")
	duckOrder := o.duck
	if ranking == "row_number()" {
		duckOrder = o.duckTotal
	}
	rank := dialects{ours: ranking + overClause("w", o.ours, ""), duck: ranking + overClause(duckPartition, duckOrder, "")}
	for _, column := range []string{"n", "x", "s"} {
		add(inBoth(column), column+"_")
	}
	add(inBoth("n"), "r1_")
	add(rank, "top")
	add(rank, "r2_")
	return list, " QUALIFY top " + g.pick("<= 3", "= 1", "< 3", "IN (2, 4)", "BETWEEN 2 AND 3")
}

// analysis adds a layer of window functions.
func (g queryGenerator) analysis(in relation) relation {
	keys := g.keys()
	w := g.window(in, keys, !in.events)
	running := g.IntN(3) == 0
	for w.isHop && !in.events {
		w = g.window(in, keys, !in.events)
	}

	out := in
	partition := commaList(keys, []string{w.ours})
	duckBounds := "ws, we"
	if running { // a partition with no window lasts until STATE_TTL passes without a row
		partition = commaList(keys)
		w.duckRows = duckSessions(in.duck, keys, g.ttl)
	} else if in.events {
		out.windowed = true
		out.bounded = !w.isUnbounded
		out.copied = w.isHop
		duckBounds = "ws2 AS ws, we2 AS we"
	}
	if partition != "" {
		partition = "PARTITION BY " + partition
	}

	duckPartition := "PARTITION BY " + commaList(keys, []string{"ws2", "we2"})
	list, qualify := g.analysisColumns(in, keys, duckPartition, running)
	const renamed = "k, g, n_ AS n, x_ AS x, s_ AS s, r1_ AS r1, r2_ AS r2"
	out.ours = fmt.Sprintf("SELECT %s FROM (SELECT %s FROM %s WINDOW w AS (%s)%s)",
		renamed, list.ours, in.ours, partition, qualify)
	out.duck = fmt.Sprintf("SELECT %s, ts, pos, %s FROM (SELECT %s, ts, pos, ws, we, ws2, we2 FROM %s%s)",
		renamed, duckBounds, list.duck, w.duckRows, qualify)
	return out
}
