package engine_test

import (
	"fmt"
	"strings"
)

// unorderedAggregates are spelt alike in both dialects, and depend on no order of the rows. They are listed by the
// first letter of the column that they give.
var unorderedAggregates = map[string][]string{
	"n": {"count_if(n > 2)", "count(DISTINCT (n, s))", "count(DISTINCT (g, x, s))"},
	"x": {"median(x)", "median(n)", "quantile_cont(x, 0.25)"},
	"s": {"string_agg(s ORDER BY s DESC)", "group_concat(DISTINCT s, '' ORDER BY s)"},
	"r": {
		"quantile_cont(n, 0.37)", "quantile_cont(x, [0.1, 0.5, 0.93])", "quantile_cont(n, -0.2)",
		"histogram(s)", "histogram(n)", "listagg(n, ' > ' ORDER BY n)", "avg(n ORDER BY s)",
	},
}

// everydayAggregate is like aggregate, for the aggregates that collect values and for ORDER BY inside an aggregate.
func (g queryGenerator) everydayAggregate(column, duckOrder, duckOver string) dialects {
	condition := g.pick("", "", g.condition())
	if duckOrder != "" && g.IntN(2) == 0 {
		return g.orderedAggregate(column, condition, duckOrder, duckOver)
	}

	call := g.pick(unorderedAggregates[column]...) + filterClause(condition)
	return dialects{ours: call, duck: call + duckOver}
}

func filterClause(condition string) string {
	if condition == "" {
		return ""
	}
	return " FILTER (WHERE " + condition + ")"
}

// orderedAggregate returns an aggregate that depends on the order of its rows. DuckDB makes a list of the values in
// that order, with our rule for ties, and computes the result from the list.
func (g queryGenerator) orderedAggregate(column, condition, duckOrder, duckOver string) dialects {
	value := strings.Replace(column, "r", g.pick("n", "s"), 1)
	choices := []dialects{
		{ours: "first(%s%s)", duck: "%s[1]"},
		{ours: "any_value(%s%s)", duck: "list_aggregate(%s, 'any_value')"},
		{ours: "last(%s%s)", duck: "%s[-1]"},
		{ours: "mode(%s%s)", duck: "list_transform([%s], lambda l: list_filter(l, lambda v: " +
			"len(list_filter(l, lambda w: w = v)) = list_max(map_values(list_histogram(l))))[1])[1]"},
	}
	if column == "r" {
		choices = append(choices,
			dialects{ours: "array_agg(%s%s)", duck: "%s"},
			dialects{ours: "collect_list(%s%s)", duck: "coalesce(%s, [])"},
			dialects{ours: "string_agg(%s, '; '%s)", duck: "list_aggregate(%s, 'string_agg', '; ')"},
		)
	}
	call := pick(g.Rand, choices...)

	orderBy := ""
	keys := g.pick("", "x", "n DESC", "s DESC NULLS FIRST, x", "g NULLS FIRST, n % 2, s DESC")
	if strings.HasPrefix(call.ours, "mode") {
		keys = g.pick("", value+" DESC")
	}
	if keys != "" {
		orderBy = " ORDER BY " + keys
		duckOrder = keys + ", " + duckOrder
	}

	duckCondition := value + " IS NOT NULL"
	if condition != "" {
		duckCondition += " AND (" + condition + ")"
	}
	list := fmt.Sprintf("(list(%s ORDER BY %s)%s%s)", value, duckOrder, filterClause(duckCondition), duckOver)
	return dialects{
		ours: fmt.Sprintf(call.ours, value, orderBy) + filterClause(condition),
		duck: fmt.Sprintf(call.duck, list),
	}
}
