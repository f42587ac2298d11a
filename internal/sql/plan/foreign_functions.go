package plan

import (
	"slices"
	"strings"

	"github.com/sessionizer/sessionizer/internal/sql/parse"
)

// foreignFunctions says how to write what other SQL engines have a function for. Suggesting the nearest name instead
// would lead to a different answer.
var foreignFunctions = []struct{ names, instead string }{
	// Aggregates.
	{"approx_percentile percentile_approx approx_quantiles", "approx_quantile(x, q)"},
	{"percentile", "quantile_cont(x, q)"},
	{"sumif sum_if", "sum(x) FILTER (WHERE condition)"},
	{"count_distinct uniqexact", "count(DISTINCT x)"},
	{"uniq hll", "approx_distinct(x)"},
	{"collect grouparray", "array_agg(x)"},
	{"earliest_by_offset", "first(x), which goes by event time"},
	{"latest_by_offset", "last(x), which goes by event time"},
	{"argmin", "min_by(x, y)"},
	{"argmax", "max_by(x, y)"},
	{"every logical_and booland_agg", "bool_and(x)"},
	{"logical_or boolor_agg", "bool_or(x)"},
	{"topk topkdistinct approx_top_k", "histogram(x), or QUALIFY row_number() OVER (PARTITION BY window ...) <= 10"},
	{"windowfunnel window_funnel", "funnel(step, step, within => '1h').level"},
	{"conditional_true_event", "count(*) FILTER (WHERE condition) OVER (PARTITION BY key ORDER BY _time)"},

	// Objects, arrays and JSON.
	{"array json_array array_construct", "[a, b]"},
	{"struct named_struct struct_pack json_object object_construct map row", "{'name': value}"},
	{"element_at list_extract", "a[i], in which i counts from 0"},
	{"list_slice slice array_slice", "list_filter(a, (x, i) -> i < 3)"},
	{"size array_size", "len(a)"},
	{"explode explode_outer posexplode flatten arrayjoin", "unnest(array)"},
	{"to_json_string json_string", "to_json(x)"},
	{"from_json try_parse_json", "parse_json(text)"},
	{"extract_json extractjsonfield get_json_object json_extract json_extract_path_text json_extract_scalar " +
		"json_extract_string json_query json_value", "parse_json(text).field"},

	// Times.
	{"proctime session_proctime tumble_proctime hop_proctime current_row_timestamp", "_time, which is the event time"},
	{"timestampdiff timestamp_diff datetime_diff", "date_diff('second', from, to), which counts boundaries, or " +
		"epoch(to) - epoch(from)"},
	{"dateadd date_add timestampadd timestamp_add", "t + INTERVAL '1' HOUR"},
	{"date_sub timestamp_sub timestampsub", "t - INTERVAL '1' HOUR"},
	{"timestamp_trunc datetime_trunc", "date_trunc('hour', t)"},
	{"time_bucket date_bin time_slice", "GROUP BY TUMBLE(t, '5m'), and select window_start"},
	{"date_format format_timestamp format_date timestamptostring to_char", "strftime(t, '%Y-%m-%d %H:%M:%S')"},
	{"parse_timestamp stringtotimestamp", "strptime(text, '%Y-%m-%d %H:%M:%S')"},
	{"to_date", "date(t)"},
	{"unix_timestamp unix_seconds to_unixtime", "epoch(t)"},
	{"unix_millis", "epoch_ms(t)"},
	{"unix_micros", "epoch_us(t)"},
	{"to_timestamp_ltz timestamp_seconds timestamp_millis timestamp_micros", "to_timestamp(n)"},
	{"convert_tz convert_timezone from_utc_timestamp", "t AT TIME ZONE 'Europe/Paris'"},

	// Conditions and text.
	{"isnull", "x IS NULL, or coalesce(x, y)"},
	{"iff iif", "if(condition, a, b)"},
	{"nvl2 decode", "CASE WHEN condition THEN a ELSE b END"},
	{"safe_cast", "TRY_CAST(x AS type)"},
	{"safe_divide try_divide div0", "x / y, which is NULL if y is 0"},
	{"as_value", "the key alone, since every column is in the result's value"},
	{"strip", "trim(s)"},
	{"lcase", "lower(s)"},
	{"ucase", "upper(s)"},
	{"locate charindex", "strpos(s, part)"},
	{"split_index", "split(s, separator)[i]"},
	{"regexp_contains rlike regexp", "regexp_like(s, pattern)"},
	{"regexp_substr", "regexp_extract(s, pattern)"},
	{"parse_url url_extract_host url_extract_path url_extract_parameter", "url_host(u), url_path(u) or url_param(u, 'q')"},
	{"sha2", "sha256(s)"},
}

// refuseForeignFunction refuses a call of another engine's function, unless the name is built in or the user's.
func refuseForeignFunction(n *parse.Node) {
	if n.Kind != parse.KindCall || n.IsUserCall || slices.Contains(builtInNames, n.Name) {
		return
	}
	switch n.Name {
	case "cumulate":
		parse.Fail(n.NameAt, parse.NoCumulate)
	case "rollup", "cube", "grouping", "grouping_id":
		parse.Fail(n.NameAt, parse.NoGroupingSets)
	}
	for _, function := range foreignFunctions {
		if slices.Contains(strings.Fields(function.names), n.Name) {
			parse.Fail(n.NameAt, "unknown function %s; write %s", n.NameAt, function.instead)
		}
	}
}
