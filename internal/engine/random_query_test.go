package engine_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// twinQuery is one query in our SQL and in DuckDB's. Its rows have two keys, k and
// g; an integer n, an exact float x and a string s, which later layers read; and
// two columns, r1 and r2, which they do not. DuckDB's also has the time ts, in
// microseconds, the position pos, and the window's bounds ws and we.
type twinQuery struct {
	ours, duck string

	events   bool
	windowed bool
	copied   bool // HOP has repeated rows, so nothing sets them apart
	running  bool
	visits   bool // the rows are sessions by k alone
}

// queryMaker draws queries.
type queryMaker struct {
	*rand.Rand
	ttl int // STATE_TTL, in seconds
}

func (m queryMaker) pick(choices ...string) string { return choices[m.IntN(len(choices))] }

func (m queryMaker) query() twinQuery {
	q := twinQuery{ours: "e", duck: "(SELECT *, t * 1000000 AS ts, id AS pos, 0 AS ws, 0 AS we FROM e)", events: true}
	for layers := 1 + m.IntN(3); layers > 0 && !q.running; layers-- {
		switch roll := m.IntN(10); {
		case roll < 1:
			q = m.projection(q)
		case roll < 5 || q.copied:
			q = m.aggregation(q, layers == 1)
		default:
			q = m.analysis(q)
		}
		q.ours = "(" + q.ours + ")"
		q.duck = "(" + q.duck + ")"
	}
	columns := "k, g, n, x, s, r1, r2"
	ours := columns + ", epoch_us(_timestamp) AS ts"
	duck := columns + ", ts"
	if q.windowed {
		ours = ours + ", epoch_us(window_start) AS ws, epoch_us(window.end) AS we"
		duck = duck + ", ws, we"
	}
	q.duck = "SELECT " + duck + " FROM " + q.duck
	if m.IntN(2) == 0 {
		q.ours = "WITH last AS " + q.ours + " SELECT " + ours + " FROM last"
	} else {
		q.ours = "SELECT " + ours + " FROM " + q.ours
	}
	return q
}

func (m queryMaker) condition() string {
	return m.pick("n > 2", "n IS NULL OR x < 3", "s <> 'p'", "NOT (n BETWEEN 3 AND 4)", "coalesce(x, 0) + n > 3", "g IN ('u', 'v')")
}

func (m queryMaker) projection(in twinQuery) twinQuery {
	list := "k, g, coalesce(n, 1) * 2 AS n, x - n AS x, CASE WHEN n > 3 THEN s ELSE 'z' END AS s, n / 4 AS r1, s || g AS r2"
	where := " WHERE " + m.condition()
	in.ours = "SELECT " + list + " FROM " + in.ours + where
	in.duck = "SELECT " + list + ", ts, pos, ws, we FROM " + in.duck + where
	return in
}

// twinWindow is a window, and DuckDB's rows with its bounds as ws2 and we2.
type twinWindow struct {
	ours, rows string
	kind       string
}

func (m queryMaker) window(in twinQuery, keys []string) twinWindow {
	const second = 1_000_000
	switch roll := m.IntN(10); {
	case roll < 3 && in.windowed:
		return twinWindow{ours: m.pick("window", "window_start, window_end"), rows: "(SELECT *, ws AS ws2, we AS we2 FROM " + in.duck + ")", kind: "inherited"}
	case roll < 3:
		return twinWindow{ours: "INSTANT()", rows: "(SELECT *, ts AS ws2, ts + 1 AS we2 FROM " + in.duck + ")", kind: "fixed"}
	case roll < 5 && len(keys) < 2 && !slices.Contains(keys, "g"):
		gap := 1 + m.IntN(12)
		return twinWindow{ours: fmt.Sprintf("SESSION('%ds')", gap), rows: sessionRows(in.duck, keys, gap*second), kind: "session"}
	}
	width := 1 + m.IntN(90)
	slide := width
	w := twinWindow{ours: fmt.Sprintf("TUMBLE('%ds')", width), rows: "", kind: "fixed"}
	if m.IntN(3) == 0 {
		slide = 1 + width/16 + m.IntN(1+m.IntN(width+3))
		w.ours = fmt.Sprintf("HOP('%ds', INTERVAL %d SECOND)", slide, width)
		w.kind = "hop"
	}
	w.rows = fmt.Sprintf("(SELECT *, ws2 + %d AS we2 FROM (SELECT *, CAST(floor(ts / %d) AS BIGINT) * %d - back * %d AS ws2 FROM %s, range(%d) AS slides(back)) WHERE ws2 + %d > ts)",
		width*second, slide*second, slide*second, slide*second, in.duck, width/slide+1, width*second)
	return w
}

func sessionRows(rows string, keys []string, gap int) string {
	by := strings.Join(append([]string{"1"}, keys...), ", ")
	return fmt.Sprintf(`(SELECT *, min(ts) OVER v AS ws2, max(ts) OVER v + %[3]d AS we2 FROM (
		SELECT *, max(starts) OVER (PARTITION BY %[2]s ORDER BY ts) AS visit FROM (
		SELECT *, CASE WHEN ts - lag(ts) OVER (PARTITION BY %[2]s ORDER BY ts) < %[3]d THEN NULL ELSE ts END AS starts FROM %[1]s))
		WINDOW v AS (PARTITION BY %[2]s, visit))`, rows, by, gap)
}

func (m queryMaker) keys() []string { return strings.Fields(m.pick("k", "k", "g", "k g", "")) }

// twinCall is an aggregate. DuckDB's has %[1]s where its values need an order, and %[2]s for OVER.
type twinCall struct{ ours, duck string }

func (m queryMaker) aggregateOf(column string, ordered bool) twinCall {
	same := map[string][]string{
		"n": {"count(*)", "count(n)", "count(DISTINCT s)", "sum(n)", "min(n)", "max(n)"},
		"x": {"sum(x)", "min(x)", "max(x)"},
		"s": {"min(s)", "max(s)"},
		"r": {"avg(x)", "avg(n)", "stddev(n)", "var_pop(x)", "bool_or(n > 4)", "bool_and(n > 1)", "count(DISTINCT n)"},
	}[column]
	text := m.pick(same...)
	value := strings.Replace(column, "r", "n", 1)
	c := twinCall{text, text}
	filter := "TRUE"
	index := ""
	if ordered && m.IntN(3) == 0 {
		name := m.pick("first", "last", "max_by", "array_agg")
		if name == "array_agg" && column != "r" {
			name = "first"
		}
		c = twinCall{name + "(" + value + ")", "list(" + value + " ORDER BY %[1]s)"}
		filter = value + " IS NOT NULL"
		index = map[string]string{"first": "[1]", "last": "[-1]", "max_by": "[1]"}[name]
		if name == "max_by" {
			c = twinCall{"max_by(" + value + ", x)", "list(" + value + " ORDER BY x DESC, %[1]s)"}
			filter = filter + " AND x IS NOT NULL"
		}
	}
	if m.IntN(4) == 0 {
		condition := m.condition()
		c.ours = c.ours + " FILTER (WHERE " + condition + ")"
		filter = filter + " AND (" + condition + ")"
	}
	if filter != "TRUE" {
		c.duck += " FILTER (WHERE " + filter + ")"
	}
	c.duck = "(" + c.duck + "%[2]s)" + index
	return c
}

var resultColumns = []string{"n", "x", "s", "r1", "r2"}

func (m queryMaker) aggregation(in twinQuery, last bool) twinQuery {
	keys := m.keys()
	w := m.window(in, keys)
	out := twinQuery{windowed: true, visits: w.kind == "session" && len(keys) == 1}
	by := append(slices.Clone(keys), w.ours)
	duckBy := append(slices.Clone(keys), "ws2", "we2")
	bounds := "we2 - 1 AS ts, ws2 AS ws, we2 AS we"
	if last && m.ttl > 1000 && len(keys) > 0 && m.IntN(4) == 0 {
		out = twinQuery{running: true}
		w.rows = in.duck
		by = keys
		duckBy = keys
		bounds = "max(ts) AS ts"
	}
	var ours, duck []string
	for _, key := range []string{"k", "g"} {
		if !slices.Contains(keys, key) {
			key = "'u' AS " + key
		}
		ours = append(ours, key)
		duck = append(duck, key)
	}
	for _, column := range resultColumns {
		c := m.aggregateOf(column[:1], in.events && !in.copied)
		ours = append(ours, c.ours+" AS "+column)
		duck = append(duck, fmt.Sprintf(c.duck, "src.ts, src.pos", "")+" AS "+column)
	}
	having := m.pick("", "", " HAVING count(*) > 1", " HAVING count(*) % 3 <> 0")
	out.ours = "SELECT " + strings.Join(ours, ", ") + " FROM " + in.ours + " GROUP BY " + strings.Join(by, ", ") + having
	out.duck = "SELECT " + strings.Join(duck, ", ") + ", 0 AS pos, " + bounds + " FROM " + w.rows + " src GROUP BY " + strings.Join(duckBy, ", ") + having
	return out
}

// twinOrder is an ORDER BY. total is DuckDB's with our rule for ties, or empty if there is no such rule.
type twinOrder struct {
	ours, duck, total string
	unit              string // of a RANGE's offset: "" for none, "number" or "time"
}

func (m queryMaker) order(in twinQuery, keys []string, running bool) twinOrder {
	o := twinOrder{ours: "_time", duck: "ts", unit: "time"}
	ties := ", pos"
	switch roll := m.IntN(10); {
	case running && in.visits && slices.Contains(keys, "k") && roll < 6:
		o = twinOrder{ours: "window_start", duck: "ws", unit: "time"}
	case !running && roll < 6:
		column := m.pick("n", "x", "s")
		direction := m.pick("", " DESC")
		nulls := m.pick("", "", " NULLS FIRST")
		o = (twinOrder{ours: column + direction + nulls, duck: column + direction + nulls})
		if column != "s" {
			o.unit = "number"
		}
	case roll < 7 && in.events:
		return twinOrder{total: "ts, pos"}
	}
	if m.IntN(4) == 0 {
		second := ", " + m.pick("s", "n DESC", "g NULLS FIRST")
		o = twinOrder{ours: o.ours + second, duck: o.duck + second}
	}
	if !in.events {
		ties = ""
		if m.IntN(3) == 0 {
			return o // aggregates that tie have no order that SQL can spell
		}
		o = twinOrder{ours: o.ours + ", k, g, window_start, window_end", duck: o.duck + ", k, g, ws, we"}
	}
	o.total = o.duck + ties
	return o
}

// frame returns a frame, and whether it is in ROWS.
func (m queryMaker) frame(o twinOrder, running bool) (ours, duck string, rows bool) {
	rows = o.total != "" && m.IntN(2) == 0
	bounds := []string{"UNBOUNDED PRECEDING", "# PRECEDING", "CURRENT ROW", "# FOLLOWING", "UNBOUNDED FOLLOWING"}
	if !rows && o.unit == "" {
		bounds = []string{bounds[0], bounds[2], bounds[4]}
	}
	start := m.IntN(len(bounds) - 1)
	if running {
		bounds = bounds[:len(bounds)-1]
	}
	end := max(1, start+m.IntN(len(bounds)-start))
	if m.IntN(4) == 0 && !rows {
		return "", "", false
	}
	unit := map[bool]string{true: "ROWS", false: "RANGE"}[rows]
	ours = " " + unit + " BETWEEN " + bounds[start] + " AND " + bounds[end]
	duck = ours
	for strings.Contains(ours, "#") {
		offset := m.IntN(1 + m.IntN(40))
		mine := fmt.Sprint(offset)
		theirs := fmt.Sprint(offset)
		if !rows && o.unit == "time" {
			mine = fmt.Sprintf(m.pick("INTERVAL '%d' SECOND", "'%ds'", "%d"), offset)
			theirs = fmt.Sprint(offset * 1_000_000)
		}
		ours = strings.Replace(ours, "#", mine, 1)
		duck = strings.Replace(duck, "#", theirs, 1)
	}
	return ours, duck, rows
}

// overCall returns a window function. over and duckOver start its window.
func (m queryMaker) overCall(column, over, duckOver string, o twinOrder, running bool) (ours, duck string) {
	orderBy := func(order string) string {
		if order == "" {
			return ""
		}
		return " ORDER BY " + order
	}
	value := strings.Replace(column, "r", "s", 1)
	plain := map[string][]string{"n": {"rank()", "dense_rank()"}, "r": {"rank()"}}[column]
	var positional []string
	if o.total != "" {
		offset := m.IntN(4) - m.IntN(2)
		positional = []string{"lag(" + value + ")", "lead(" + value + ")", fmt.Sprintf("lag(%s, %d, %[1]s)", value, offset), fmt.Sprintf("lead(%s, %d)", value, offset)}
		positional = append(positional, "lag("+value+" IGNORE NULLS)")
		if column == "n" {
			positional = append(positional, "row_number()", "row_number()")
		}
	}
	if !running && column == "r" {
		plain = append(plain, "percent_rank()", "cume_dist()")
		if o.total != "" {
			positional = append(positional, fmt.Sprintf("ntile(%d)", 1+m.IntN(9)), "lead(s IGNORE NULLS)")
		}
	}
	over = " OVER (" + over + orderBy(o.ours)
	switch roll := m.IntN(10); {
	case roll < 2 && len(plain) > 0:
		call := m.pick(plain...)
		return call + over + ")", call + " OVER (" + duckOver + orderBy(o.duck) + ")"
	case roll < 4 && len(positional) > 0:
		call := m.pick(positional...)
		return call + over + ")", call + " OVER (" + duckOver + orderBy(o.total) + ")"
	}
	frame, duckFrame, rows := m.frame(o, running)
	for running && o.ours == "" && !rows {
		frame, duckFrame, rows = m.frame(o, running)
	}
	over += frame + ")"
	if rows {
		duckOver = " OVER (" + duckOver + orderBy(o.total) + duckFrame + ")"
	} else {
		duckOver = " OVER (" + duckOver + orderBy(o.duck) + duckFrame + ")"
	}
	if nth := 1 + m.IntN(3); o.total != "" && m.IntN(3) == 0 {
		list := "(list(" + value + " ORDER BY " + o.total + ")" + duckOver + ")"
		which := m.IntN(3)
		return []string{"first_value(" + value + ")", "last_value(" + value + ")", fmt.Sprintf("nth_value(%s, %d)", value, nth)}[which] + over,
			fmt.Sprintf("%s[%d]", list, []int{1, -1, nth}[which])
	}
	c := m.aggregateOf(column, o.total != "")
	return c.ours + over, fmt.Sprintf(c.duck, o.total, duckOver)
}

func (m queryMaker) analysis(in twinQuery) twinQuery {
	keys := m.keys()
	w := m.window(in, keys)
	running := m.IntN(3) == 0
	for w.kind == "hop" && !in.events {
		w = m.window(in, keys)
	}
	out := in
	by := append(slices.Clone(keys), w.ours)
	bounds := "ws, we"
	switch {
	case running:
		by = keys
		w.rows = sessionRows(in.duck, keys, m.ttl*1_000_000)
	case in.events:
		out.windowed = true
		out.copied = w.kind == "hop"
		bounds = "ws2 AS ws, we2 AS we"
	}
	over := ""
	duckOver := "PARTITION BY " + strings.Join(append(slices.Clone(keys), "ws2", "we2"), ", ")
	if len(by) > 0 {
		over = "PARTITION BY " + strings.Join(by, ", ")
	}
	o := m.order(in, keys, running)
	isTop := m.IntN(5) == 0
	ours := "SELECT k, g"
	duck := "SELECT k, g"
	qualify := ""
	for _, column := range resultColumns {
		if m.IntN(6) == 0 && !isTop {
			o = m.order(in, keys, running)
		}
		mine, theirs := m.overCall(column[:1], "w", duckOver, o, running)
		if ranking := m.pick("rank()", "dense_rank()", "row_number()"); isTop && o.ours != "" && o.total != "" {
			mine = strings.Replace(column, "r1", "n", 1)
			theirs = strings.Replace(column, "r1", "n", 1)
			if column == "r2" {
				mine = ranking + " OVER (w ORDER BY " + o.ours + ")"
				theirs = ranking + " OVER (" + duckOver + " ORDER BY " + map[bool]string{true: o.total, false: o.duck}[ranking == "row_number()"] + ")"
				qualify = " QUALIFY top " + m.pick("<= 3", "= 1", "< 3", "IN (2, 4)", "BETWEEN 2 AND 3")
			}
		}
		if column == "r2" && qualify != "" {
			ours = ours + ", " + mine + " AS top"
			duck = duck + ", " + theirs + " AS top"
		}
		ours = ours + ", " + mine + " AS " + column + "_"
		duck = duck + ", " + theirs + " AS " + column + "_"
	}
	const renamed = "SELECT k, g, n_ AS n, x_ AS x, s_ AS s, r1_ AS r1, r2_ AS r2"
	out.ours = renamed + " FROM (" + ours + " FROM " + in.ours + " WINDOW w AS (" + over + ")" + qualify + ")"
	out.duck = renamed + ", ts, pos, " + bounds + " FROM (" + duck + ", ts, pos, ws, we, ws2, we2 FROM " + w.rows + qualify + ")"
	return out
}
