package plan

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/format/formattest"
	"github.com/sessionizer/sessionizer/internal/sql/parse/parsetest"
)

func sessionsWith(call string) string { return "SELECT " + call + " FROM e GROUP BY k, SESSION('1m')" }

func TestAMistakeInAnAggregateIsPointedAt(t *testing.T) {
	tooManyKeys := "«first(x ORDER BY a" + strings.Repeat(", a", 8) + ")»"
	for call, says := range map[string]string{
		tooManyKeys:                          "up to 8 keys",
		"array_agg(x ORDER BY «1»)":          "takes no positions",
		"array_agg(x ORDER BY «max»(y))":     "inside another aggregate",
		"«array_agg(DISTINCT x ORDER BY y)»": "only by themselves",
		"«mode(x ORDER BY y)»":               "only by its own value",
		"«max_by(x, y ORDER BY z)»":          "write first(x ORDER BY y, z)",
		"«funnel(a, b ORDER BY z)»":          "follows event time",
		"«lower(first(x) ORDER BY y)»":       "takes no ORDER BY",
		"«count(DISTINCT a, b)»":             "count(DISTINCT (a, b))",
		"string_agg(x, «y»)":                 "must be a constant",
		"quantile_cont(x, «[0.5, 95]»)":      "from 0 to 1",

		"percentile_cont(«95») WITHIN GROUP (ORDER BY x)":   "from 0 to 1",
		"mode() WITHIN GROUP «(ORDER BY x, y)»":             "takes one key",
		"listagg(x ORDER BY y) WITHIN GROUP «(ORDER BY y)»": "an ORDER BY already",
	} {
		mistake := parsetest.Mistake{Marked: sessionsWith(call), Says: says}
		_, err := compile(mistake.SQL())
		mistake.Check(t, err)
	}
}

// The identity has these spellings, so they must never change.
func TestEachSpellingOfAnAggregateGivesOneAccumulator(t *testing.T) {
	for want, calls := range map[string][]string{
		"array_agg(x)": {"list(x)", "array_agg(x ORDER BY _time)", "array_agg(x ORDER BY NULL)"},
		"first(x)":     {"any_value(x)", "arbitrary(x)", "first(x IGNORE NULLS ORDER BY _time ASC)"},
		"sum(x)":       {"sum(x)", "sum(x ORDER BY y DESC)"},

		"count(DISTINCT ROW(a, b))":             {"count(DISTINCT (a, b))", "count(DISTINCT(a, b))"},
		"collect_list(DISTINCT x)":              {"collect_set(x)", "collect_list(DISTINCT x ORDER BY _time)"},
		"mode(x ORDER BY x)":                    {"mode(x ORDER BY x)", "mode() WITHIN GROUP (ORDER BY x)"},
		"quantile_cont(x, 0.9 ORDER BY x DESC)": {"percentile_cont(0.9) WITHIN GROUP (ORDER BY x DESC)"},
		"quantile_cont(x, 0.9)":                 {"quantile_cont(x, 0.9)", "percentile_cont(0.9) WITHIN GROUP (ORDER BY x)"},
		"string_agg(x, ',' ORDER BY a DESC NULLS FIRST, b)": {
			"string_agg(x ORDER BY a DESC NULLS FIRST, b ASC NULLS LAST)",
			"listagg(x, ',') WITHIN GROUP (ORDER BY a DESC NULLS FIRST, b)",
			"group_concat(x ORDER BY a DESC NULLS FIRST, b SEPARATOR ',')",
		},
	} {
		var items []string
		for i, call := range calls {
			items = append(items, fmt.Sprintf("%s AS c%d", call, i))
		}
		aggregates := mustCompileQuery(t, sessionsWith(strings.Join(items, ", "))).Stages[0].Aggregates
		if len(aggregates) != 1 || aggregates[0].String() != want {
			t.Errorf("%q give %v, want %s", calls, aggregates, want)
		}
	}
}

// Avro and Protobuf need these types.
func TestTheTypeOfAnAggregateIsKnownAtStart(t *testing.T) {
	for call, like := range map[string]string{
		"count_if(x)":                        "count(*)",
		"median(length(x))":                  "avg(x)",
		"median(_time)":                      "min(_time)",
		"quantile_cont(x::DOUBLE, [0.5])":    "array_agg(x / 2)",
		"string_agg(x ORDER BY y)":           "first(lower(x))",
		"mode(lower(x))":                     "first(lower(x))",
		"last(lower(x) ORDER BY _time DESC)": "first(lower(x))",
		"collect_set(lower(x))":              "array_agg(lower(x))",
		"CAST(histogram(x) AS VARCHAR)":      "first(lower(x))",
	} {
		types := mustCompileQuery(t, sessionsWith(call+" AS a, "+like+" AS b")).Output.Types
		if got := formattest.Spell(types[0]); !types[0].Known() || got != formattest.Spell(types[1]) {
			t.Errorf("%s has the type %s, want that of %s", call, got, like)
		}
	}
}
