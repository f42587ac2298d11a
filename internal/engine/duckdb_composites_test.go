package engine_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

const compositeColumns = "id: 'BIGINT', t: 'BIGINT', k: 'VARCHAR', n: 'BIGINT', s: 'VARCHAR', nums: 'BIGINT[]', " +
	"tags: 'VARCHAR[]', items: 'STRUCT(sku VARCHAR, qty BIGINT)[]', sent: 'TIMESTAMPTZ'"

// compositeLines returns events with arrays, in order of t, which is in seconds and has no ties.
func (g queryGenerator) compositeLines() []string {
	number := func() string { return g.pick("0", "1", "2", "9", "10", "-3", "null") }
	text := func() string { return g.pick(`"a"`, `"b,a"`, `""`, `"\u00e9,\"\\"`, `"é,,x"`, `"],["`, "null") }
	item := func() string { return g.pick(`{"sku":`+text()+`,"qty":`+number()+`}`, "null") }
	array := func(element func() string) string {
		if g.IntN(8) == 0 {
			return "null"
		}
		return "[" + strings.Join(manyLines(g.IntN(5), func(int) string { return element() }), ",") + "]"
	}

	now := 0
	return manyLines(60, func(id int) string {
		now += 1 + g.IntN(3)
		sent := fmt.Sprintf("%sT%02d:30:00Z", g.pick(clockChanges...), g.IntN(24))
		return fmt.Sprintf(`{"id":%d,"t":%d,"k":%q,"n":%s,"s":%s,"nums":%s,"tags":%s,"items":%s,"sent":%q}`,
			id, now, g.pick("a", "b"), number(), text(), array(number), array(text), array(item), sent)
	})
}

// compositeForms lists the expressions of each type. In a form, N, S, NS and SS between angle brackets stand for a
// number, a string, and arrays of those. The first three forms of each type have no such parts.
var compositeForms = map[string][]dialects{
	"N": {
		inBoth("n"),
		inBoth("2"),
		inBoth("nums[-1]"),
		inBoth("(<N> + <N>)"),
		inBoth("len(<NS>)"),
		inBoth("len(<SS>)"),
		inBoth("(<NS>)[-2]"),
		inBoth("items[-1].qty"),
		inBoth("({'a': <N>, b: <S>}).a"),
		{"(<NS>)[0]", "(<NS>)[1]"},
		{"(<NS>)[<N>]", "list_extract(<NS>, [CASE WHEN j < 0 THEN j ELSE j + 1 END FOR j IN [<N>]][1])"},
	},
	"S": {
		inBoth("s"),
		inBoth("k"),
		inBoth("'a'"),
		inBoth("(<SS>)[-1]"),
		inBoth("(to_json(<NS>)::VARCHAR)"),
		inBoth("(to_json({'k\"': <N>, b: [k, NULL]})::VARCHAR)"),
		inBoth("array_to_string(list_concat(<SS>, ['z']), '-')"),
		{"date(sent)", "date(sent)::VARCHAR"},
		{"date(sent, 'Pacific/Auckland')", "date(sent AT TIME ZONE 'Pacific/Auckland')::VARCHAR"},
	},
	"NS": {
		inBoth("nums"),
		inBoth("nums"),
		inBoth("[n, 1]"),
		inBoth("[<N>, <N>]"),
		inBoth("(<NS> || <NS>)"),
		inBoth("list_sort(list_distinct(<NS>))"),
		inBoth("list_transform(items, lambda item: item.qty)"),
		inBoth("list_transform(<NS>, lambda x: x * <X>)"),
		inBoth("list_filter(<NS>, lambda x: x > <X>)"),
		inBoth("list_filter(<NS>, lambda n: list_contains(<NS>, n))"),
		{"list_transform(<NS>, x -> x + <X>)", "list_transform(<NS>, lambda x: x + <X>)"},
		{"list_filter(<NS>, (x, i) -> i <> <X>)", "list_filter(<NS>, lambda x, i: i - 1 <> <X>)"},
		{"list_transform(<NS>, (x, i) -> nums[i])", "list_transform(<NS>, lambda x, i: nums[i])"},
	},
	"SS": {
		inBoth("tags"),
		inBoth("tags"),
		inBoth("[s, k]"),
		inBoth("split(<S>, ',')"),
		inBoth("string_split(<S>, <S>)"),
		inBoth("list_sort(array_distinct(<SS>))"),
		inBoth("list_transform(<SS>, lambda v: v || <S>)"),
		inBoth("list_filter(<SS>, lambda v: v <> <S>)"),
	},
	// X is a number inside a lambda whose parameter is x.
	"X": {
		inBoth("x"),
		inBoth("n"),
		inBoth("1"),
		inBoth("<N>"),
		inBoth("len(list_filter(<NS>, lambda y: y < x))"),
		inBoth("list_transform([x, <N>], lambda x: x - 1)[-2]"),
	},
}

// composite fills a form with random expressions, which nest to at most the given depth.
func (g queryGenerator) composite(form dialects, depth int) dialects {
	const simpleForms = 3
	for {
		var sort string
		first := len(form.ours)
		for _, candidate := range []string{"N", "S", "NS", "SS", "X"} {
			if i := strings.Index(form.ours, "<"+candidate+">"); i >= 0 && i < first {
				first = i
				sort = candidate
			}
		}
		if sort == "" {
			return form
		}

		forms := compositeForms[sort]
		if depth == 0 {
			forms = forms[:simpleForms]
		}
		part := g.composite(pick(g.Rand, forms...), depth-1)
		form.ours = strings.Replace(form.ours, "<"+sort+">", part.ours, 1)
		form.duck = strings.Replace(form.duck, "<"+sort+">", part.duck, 1)
	}
}

// compositeQuery puts arrays and objects in results, conditions, keys, aggregates, window functions and UNNEST.
func (g queryGenerator) compositeQuery() dialects {
	const sessions = " GROUP BY k, SESSION('4s')"
	bySession := " FROM " + duckSessions("(SELECT *, t * 1000000 AS ts FROM e)", []string{"k"}, 4) +
		" GROUP BY k, visit"
	return g.composite(pick(g.Rand,
		inBoth("SELECT id, <N> AS a, <S> AS b, {'ns': <NS>, ss: [<SS>]} AS c FROM e"),
		inBoth("SELECT id, <NS> < <NS> AS a, <SS> = <SS> AS b FROM e WHERE len(<NS>) > 0 OR n IN [1, <N>, 9]"),
		inBoth("SELECT id, u FROM e, UNNEST(list_concat(<NS>, [id])) AS z(u)"),
		dialects{
			"SELECT <NS> AS a, count(*) AS b FROM e GROUP BY 1, TUMBLE('1d')",
			"SELECT <NS> AS a, count(*) AS b FROM e GROUP BY 1",
		},
		dialects{
			"SELECT max([<N>, id]) AS a, array_agg({'s': <S>, n: <NS>}) AS b, count(DISTINCT <NS>) AS c, " +
				"list_transform(array_agg([<N>]), lambda v: {k: k, share: v[-1] * count(*)}) AS d FROM e" + sessions,
			"SELECT max([<N>, id]) AS a, array_agg({'s': <S>, n: <NS>} ORDER BY t) AS b, count(DISTINCT <NS>) AS c, " +
				"list_transform(array_agg([<N>] ORDER BY t), lambda v: {k: k, share: v[-1] * count(*)}) AS d" +
				bySession,
		},
		dialects{
			"SELECT id, list_transform(<NS>, lambda x: x + lag(n) OVER (w ORDER BY t) + <X>) AS a, " +
				"rank() OVER (w ORDER BY [<N>, <N>]) AS b FROM e WINDOW w AS (PARTITION BY k, TUMBLE('1d'))",
			"SELECT id, list_transform(<NS>, lambda x: x + before + <X>) AS a, " +
				"rank() OVER (PARTITION BY k ORDER BY [<N>, <N>]) AS b " +
				"FROM (SELECT *, lag(n) OVER (PARTITION BY k ORDER BY t) AS before FROM e)",
		},
		dialects{
			"SELECT key, max(o).n AS a FROM (SELECT [count(*) % 2] AS key, {n: max(<NS>)} AS o FROM e" + sessions +
				") GROUP BY key, TUMBLE('1d')",
			"SELECT key, (max(o)).n AS a FROM (SELECT [count(*) % 2] AS key, {n: max(<NS>)} AS o" + bySession +
				") GROUP BY key",
		},
	), 2)
}

func TestArraysObjectsAndLambdasGiveWhatDuckDBGives(t *testing.T) {
	c := newComparison(t)
	forSeeds(t, *duckSeeds, func(t *testing.T, random *rand.Rand) {
		g := queryGenerator{Rand: random}
		lines := g.compositeLines()
		var ourQueries, duckQueries []string
		for range queriesPerSeed {
			query := g.compositeQuery()
			ourQueries = append(ourQueries, query.ours)
			duckQueries = append(duckQueries, query.duck)
		}

		for i, answer := range c.ask(t, lines, compositeColumns, duckQueries) {
			want := finalTable(t, answer)
			settings := []string{"QUERY=" + ourQueries[i]}
			c.begin(settings, duckQueries[i], len(want))
			checkTable(t, random, lines, settings, want, finalTable)
		}
	})
	c.checkCoverage(t, 500)
}
