package plan

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/sessionizer/sessionizer/internal/sql/parse"
)

func compile(sql string) (*Plan, error) {
	return Compile(Source{Query: parse.Text{Origin: "query", SQL: sql}})
}

// In each query, « and » surround what the message must point at.
var mistakes = map[string]string{
	"SELECT «u::timestamp AT TIME ZONE z» FROM e GROUP BY u::timestamp, z, TUMBLE('1m')":                             "in GROUP BY",
	"SELECT «header»('a') OVER (ORDER BY _time) FROM e":                                                              "takes no OVER",
	"SELECT «collect_list»(u) FROM e GROUP BY SESSION('1m')":                                                         "array_agg",
	"SELECT «sum(x) RESPECT NULLS» FROM e GROUP BY SESSION('1m')":                                                    "RESPECT NULLS",
	"SELECT CAST(u AS INT(«11»)) FROM e":                                                                             "takes no such size",
	"SELECT CAST(u AS DECIMAL(2, «3»)) FROM e":                                                                       "from 0 to 2",
	"SELECT CAST(u AS BIGINT «UNSIGNED») FROM e":                                                                     "no type BIGINT UNSIGNED",
	"SELECT «1e999» FROM e":                                                                                          "too large",
	"SELECT «log10(2, u)» FROM e":                                                                                    "takes 1 argument",
	"SELECT «epoch(u, 'UTC')» FROM e":                                                                                "takes 1 argument",
	`SELECT regexp_replace(u, '(a)', «'\2'») FROM e`:                                                                 "group",
	"SELECT u AT TIME ZONE «'Paris'» FROM e":                                                                         "unknown time zone",
	"SELECT «hour(max(u AT TIME ZONE z))» FROM e GROUP BY SESSION('1m')":                                             "comes from a field",
	"SELECT «s.k» FROM e s, UNNEST(a) AS u(k)":                                                                       "another name",
	"SELECT «unnest(a)», row_number() OVER (ORDER BY _time) FROM e":                                                  "after the table",
	`SELECT «E'\d'» FROM e`:                                                                                          "unknown escape",
	"SELECT 1 FROM e«, UNNEST(a)» WHERE x":                                                                           "needs a name",
	"SELECT 1 FROM «UNNEST»(a) AS x":                                                                                 "after the table",
	"SELECT 1 FROM e, UNNEST(a) AS t(x«,» y)":                                                                        "one column",
	"SELECT 1 FROM e LEFT JOIN UNNEST(a) AS x «ON» x > 1":                                                            "in WHERE",
	"SELECT 1 FROM e, UNNEST(a) AS x, UNNEST(b) AS «x»":                                                              "something else",
	"SELECT 1 FROM e, UNNEST(a) AS x, UNNEST(«a») AS y":                                                              "unnested already",
	"SELECT 1 FROM e, UNNEST(«'a'») AS x":                                                                            "a constant",
	"SELECT 1 FROM e, UNNEST(«lower(a)») AS x":                                                                       "parse_json(lower(a))",
	"SELECT 1 FROM e, UNNEST(«if(_time > 0, a, b)») AS x":                                                            "depend on _time",
	"SELECT 1 FROM (SELECT array_agg(n) AS a FROM e GROUP BY INSTANT()), UNNEST(«a») AS x":                           "before any GROUP BY",
	"SELECT unnest(a), «unnest(b)» FROM e":                                                                           "one array",
	"SELECT count(«unnest(a)») FROM e":                                                                               "after the table",
	"SELECT a[«i»] FROM e":                                                                                           "write a condition",
	"SELECT a[«-1»] FROM e":                                                                                          "from 0",
	"SELECT a[«1.5»] FROM e":                                                                                         "from 0",
	"SELECT a[«max(n)» = 1] FROM e":                                                                                  "cannot stand inside",
	"SELECT «json_extract»(a, '$.b') FROM e":                                                                         "parse_json(text).field",
	"SELECT u, «cuont»(*) FROM e GROUP BY u, SESSION('1m')":                                                          "did you mean count?",
	"SELECT u FROM e GROUP BY u, «SESION»('1m')":                                                                     "did you mean session?",
	"SELECT «qqqqq»(u) FROM e GROUP BY u, SESSION('1m')":                                                             "unknown function qqqqq; SESSIONIZER_UDFS",
	"«SELCT» u FROM e":                                                                                               "did you mean SELECT?",
	"SELECT u «FORM» e GROUP BY u, SESSION('1m')":                                                                    "did you mean FROM?",
	"SELECT u FROM e «WEHRE» x GROUP BY u, SESSION('1m')":                                                            "did you mean WHERE?",
	"SELECT u FROM e GROUP BY u, SESSION('1m') «HAVNG» x":                                                            "did you mean HAVING?",
	"SELECT u«,» FROM e GROUP BY u, SESSION('1m')":                                                                   "nothing follows this comma",
	"SELECT sum(«from») FROM e GROUP BY u, SESSION('1m')":                                                            "needs quotes",
	"SELECT «count_if»(x) FROM e GROUP BY u, SESSION('1m')":                                                          "FILTER (WHERE",
	"SELECT u FROM e WHERE _time > «'2024/04/01'» GROUP BY u, SESSION('1m')":                                         "not a time",
	"SELECT u FROM e WHERE _time > «window_start» GROUP BY u, SESSION('1m')":                                         "not known until it closes",
	"SELECT u FROM e WHERE _time > «CURRENT_DATE» GROUP BY u, SESSION('1m')":                                         "after a restart",
	"SELECT u FROM e GROUP BY u, SESSION('1m', «ts»)":                                                                "the gap comes after the time field",
	"SELECT count(* «FROM» e":                                                                                        "expected a comma or )",
	"SELECT «usr» FROM e GROUP BY user, SESSION('1m')":                                                               "did you mean user?",
	"SELECT count(*) AS hits FROM e GROUP BY u, SESSION('1m') HAVING «hit» > 1":                                      "did you mean hits?",
	"SELECT «window_strat» FROM e GROUP BY u, SESSION('1m')":                                                         "did you mean window_start?",
	"SELECT «*» FROM e GROUP BY u, SESSION('1m')":                                                                    "name the columns",
	"SELECT u FROM e WHERE «count»(*) > 1 GROUP BY u, SESSION('1m')":                                                 "use HAVING",
	"SELECT sum(«max»(x)) FROM e GROUP BY u, SESSION('1m')":                                                          "inside another aggregate",
	"SELECT «sum(DISTINCT x)» FROM e GROUP BY u, SESSION('1m')":                                                      "DISTINCT works in",
	"SELECT «min_by(x)» FROM e GROUP BY u, SESSION('1m')":                                                            "takes 2 arguments, not 1",
	"SELECT «lower(u, u)» FROM e GROUP BY u, SESSION('1m')":                                                          "takes 1 argument, not 2",
	"SELECT approx_quantile(x, «50») FROM e GROUP BY u, SESSION('1m')":                                               "from 0 to 1",
	"SELECT regexp_like(u, «'('») FROM e GROUP BY u, SESSION('1m')":                                                  "missing closing )",
	"SELECT date_trunc(«'huor'», u) FROM e GROUP BY u, SESSION('1m')":                                                "did you mean hour?",
	"SELECT hour(u, «'Mars/Olympus'») FROM e GROUP BY u, SESSION('1m')":                                              "unknown time zone",
	"SELECT CAST(u AS «INTEGR») FROM e GROUP BY u, SESSION('1m')":                                                    "did you mean INTEGER?",
	"SELECT «now»() FROM e GROUP BY u, SESSION('1m')":                                                                "after a restart",
	"SELECT u AS a, u AS «a» FROM e GROUP BY u, SESSION('1m')":                                                       "two columns",
	"SELECT u AS «_id» FROM e GROUP BY u, SESSION('1m')":                                                             "choose another name",
	"SELECT u FROM e GROUP BY «2», SESSION('1m')":                                                                    "from 1 to 1",
	"SELECT u FROM e GROUP BY «'u'», SESSION('1m')":                                                                  "a constant is no key",
	"SELECT u FROM e GROUP BY u, SESSION(«'0s'»)":                                                                    "above zero",
	"SELECT u FROM e GROUP BY u, SESSION(«30»)":                                                                      "such as '30m'",
	"SELECT u FROM e GROUP BY u, SESSION(«30m»)":                                                                     "'30m'",
	"SELECT u FROM e GROUP BY u, SESSION(INTERVAL '5' «MINUTTE»)":                                                    "did you mean MINUTE?",
	"SELECT u FROM e GROUP BY u, SESSION('1m'), «SESSION('2m')»":                                                     "one window",
	"SELECT u FROM e WHERE x = «'»open":                                                                              "never closed",
	"SELECT u FROM e WHERE x = «‘»a’":                                                                                "typographic",
	"SELECT u FROM e GROUP BY u, SESSION('1m') «ORDER» BY u":                                                         "cannot be sorted",
	"«CREATE» TABLE e (u TEXT); SELECT u FROM e":                                                                     "one SELECT, with no CREATE",
	"«insert» into sessions SELECT u FROM e":                                                                         "with no INSERT; settings such as",
	"«SET» 'parallelism.default' = '2'; SELECT u FROM e":                                                             "with no SET",
	"SELECT u FROM e «JOIN» f":                                                                                       "joins are not supported",
	"SELECT u FROM e GROUP BY u, SESSION('1m', «max_event» => 5)":                                                    "did you mean max_events?",
	"SELECT u FROM e GROUP BY u, SESSION('1m', «max_events = 5»)":                                                    "name => value",
	"SELECT u FROM e GROUP BY u, SESSION('1m', max_events => «0»)":                                                   "from 1",
	"SELECT u FROM e GROUP BY u, SESSION('1m', max_events => «n»)":                                                   "whole number",
	"SELECT u FROM e GROUP BY u, SESSION('1m', max_duration => «24»)":                                                "such as '30m'",
	"SELECT u FROM e GROUP BY u, SESSION('1m', end_when => a, «END_WHEN» => b)":                                      "given twice",
	"SELECT u FROM e GROUP BY u, SESSION('1m', end_when => «'logout'»)":                                              "such as type = 'logout'",
	"SELECT u FROM e GROUP BY u, SESSION('1m', end_when => «count»(*) > 5)":                                          "sees single events",
	"SELECT u FROM e GROUP BY u, SESSION('1m', start_when => _time > «window_start»)":                                "not known until it closes",
	"SELECT u FROM e GROUP BY u, SESSION('1m', split_on => (a, «'b'»))":                                              "never changes",
	"SELECT u FROM e GROUP BY u, SESSION('1m', split_on => a, «b»)":                                                  "rules come last",
	"SELECT u FROM e GROUP BY u, «SESSION(max_events => 5)»":                                                         "takes a gap",
	"SELECT u FROM e GROUP BY u, SESSION(«\"30m\"»)":                                                                 "single quotes",
	"SELECT u FROM e GROUP BY u, SESSION(CASE WHEN a THEN '1m' ELSE «'5 mns'» END)":                                  "above zero",
	"SELECT u FROM e GROUP BY u, «SESSION(ts, ts)»":                                                                  "the gap would be the event time",
	"SELECT sum(«x => 1») FROM e GROUP BY u, SESSION('1m')":                                                          "only in SESSION()",
	"SELECT «(u, u)» FROM e GROUP BY u, SESSION('1m')":                                                               "only after IN",
	"SELECT «close_reason(u)» FROM e GROUP BY u, SESSION('1m')":                                                      "no arguments",
	"SELECT u FROM e WHERE «close_reason»() = 'gap' GROUP BY u, SESSION('1m')":                                       "use HAVING",
	"SELECT u FROM e GROUP BY u, SESSION('1m', «'1h'»)":                                                              "a rule needs its name",
	"SELECT u FROM e GROUP BY u, SESSION('1m') HAVING close_reason() = «'logout'»":                                   "one of gap, max_duration",
	"SELECT rank() OVER (PARTITION BY u ORDER BY «price») FROM e":                                                    "a later row could always come first",
	"SELECT lag(x) OVER (ORDER BY «_time» DESC) FROM e":                                                              "a later row could always come first",
	"SELECT «count(*) OVER (PARTITION BY u)» FROM e":                                                                 "a partition never ends",
	"SELECT «ntile(4) OVER (ORDER BY _time)» FROM e":                                                                 "a partition never ends",
	"SELECT lag(n) OVER (ORDER BY «window_start») FROM (SELECT count(*) n FROM e GROUP BY u, SESSION('1m'))":         "order by window_end",
	"SELECT «rank()» FROM e":                                                                                         "needs OVER",
	"SELECT «lower»(u) OVER (ORDER BY _time) FROM e":                                                                 "takes no OVER",
	"SELECT «lagg»(u) OVER (ORDER BY _time) FROM e":                                                                  "did you mean lag?",
	"SELECT lag(u, «n») OVER (ORDER BY _time) FROM e":                                                                "the same for every row",
	"SELECT lag(u) OVER «v» FROM e WINDOW w AS (ORDER BY _time)":                                                     "no WINDOW named v",
	"SELECT lag(u) OVER w FROM e WINDOW w AS («w»)":                                                                  "defined by itself",
	"SELECT lag(u) OVER «(w ORDER BY u)» FROM e WINDOW w AS (ORDER BY _time)":                                        "repeats a clause",
	"SELECT lag(«lag(u) OVER ()») OVER () FROM e":                                                                    "compute it in a subquery",
	"SELECT row_number() OVER () AS rn FROM e WHERE «rn» = 1":                                                        "QUALIFY",
	"SELECT u FROM e QUALIFY «u = 1»":                                                                                "has none",
	"SELECT rank() OVER (PARTITION BY «window» ORDER BY n) FROM e":                                                   "no window yet",
	"SELECT sum(n) OVER (ORDER BY _time «ROWS BETWEEN CURRENT ROW AND 1 PRECEDING») FROM e":                          "ends before it starts",
	"SELECT sum(n) OVER (ORDER BY _time, u «RANGE 5 PRECEDING») FROM e":                                              "one key",
	"SELECT sum(n) OVER (PARTITION BY HOP('1m', '1h')), lag(n) OVER «(ORDER BY _time)» FROM e":                       "that same HOP",
	"SELECT «window_start», sum(n) OVER (PARTITION BY TUMBLE('1m')), sum(n) OVER (PARTITION BY TUMBLE('1h')) FROM e": "several windows",
	"SELECT «session_id()» FROM e GROUP BY TUMBLE('1m')":                                                             "needs a session",
	"SELECT «window_start», count(*) FROM e GROUP BY u":                                                              "has no window",
	"SELECT 1 FROM e GROUP BY «HOP('1h')»":                                                                           "a slide and a width",
	"SELECT 1 FROM e GROUP BY «HOP(ts, '1h')»":                                                                       "a slide and a width",
	"SELECT 1 FROM e GROUP BY «HOP('1ms', '1d')»":                                                                    "take a longer slide",
	"SELECT «hit» FROM (SELECT count(*) AS hits FROM e GROUP BY TUMBLE('1m'))":                                       "did you mean hits?",
	"SELECT «_offset» FROM (SELECT count(*) FROM e GROUP BY TUMBLE('1m'))":                                           "rows are aggregates",
	"«SELECT» sum(n) FROM (SELECT count(*) AS n FROM e GROUP BY u)":                                                  "keep changing",
	"SELECT 1 FROM (SELECT max(t) AS t FROM e GROUP BY SESSION('1m')) GROUP BY TUMBLE(«t», '1h')":                    "its _timestamp",
	"SELECT u FROM e WHERE u IN («SELECT» 1)":                                                                        "only after FROM",
	"SELECT u FROM e «LIMIT» 10":                                                                                     "QUALIFY row_number()",
	"SELECT count(*) FROM e GROUP BY «window_start»":                                                                 "no window",
	"SELECT row_number() OVER () AS RN FROM e QUALIFY «rn» = 1":                                                      "did you mean RN?",
	"SELECT * FROM (SELECT *, row_number() OVER () AS RN FROM e) WHERE «rn» = 1":                                     "did you mean RN?",
	"SELECT «TUMBLE_START»(t, '1m') FROM e GROUP BY TUMBLE('1m')":                                                    "write window_start",
	"SELECT * «EXCLUDE» (x) FROM e":                                                                                  "takes no EXCLUDE",
}

var unmark = strings.NewReplacer("«", "", "»", "")

func TestAMistakeIsPointedAt(t *testing.T) {
	for marked, says := range mistakes {
		_, err := compile(unmark.Replace(marked))
		e, ok := err.(*parse.Error) //nolint:errorlint // Compile does not wrap
		if !ok {
			t.Errorf("%s gave %v", marked, err)
			continue
		}
		sql := e.At.Text.SQL
		if got := sql[:e.At.Start] + "«" + e.At.String() + "»" + sql[e.At.End:]; got != marked || !strings.Contains(e.Message, says) {
			t.Errorf("\n got %s: %s\nwant %s: %s", got, e.Message, marked, says)
		}
	}
}

func TestAnErrorShowsItsLine(t *testing.T) {
	_, err := compile("SELECT u,\r\n\t'é', cuont(*)\r\nFROM e GROUP BY u, SESSION('1m')")
	want := "query, line 2, column 7: unknown function cuont; did you mean count?\n   'é', cuont(*)\n        ^^^^^"
	if err == nil || err.Error() != want {
		t.Errorf("got\n%v\nwant\n%s", err, want)
	}
}

func TestSpellingsOfOnePlan(t *testing.T) {
	const want = "key lower(user)|window SessionWindow(5m)|aggregate count(*)|aggregate sum(order.total)"
	for _, sql := range []string{
		"SELECT lower(user), count(*), sum(order.total) FROM e GROUP BY lower(user), SESSION('5m')",
		"\uFEFFselect LOWER(user) who, SUM(`order`.\"total\"), Count(*) -- why\nfrom web-clicks.v2 /* x */ group by who, session(interval '5' minute);",
		"SELECT lower(user) AS user, SESSION(INTERVAL '5 minutes') AS window, count(*) FROM e GROUP BY 1, 2 HAVING sum(order.total) > count(*)",
		"SELECT session('300s') AS w, w.start, count(*) AS n, sum(c.order.total) / n FROM clicks AS c GROUP BY lower(c.user), w",
		"SELECT SESSION(_time, INTERVAL 5 MINUTES), count(*), sum(order['total']) FROM e GROUP BY (lower(user))",
	} {
		if plan, err := compile(sql); err != nil || strings.Join(plan.Fingerprint(), "|") != want {
			t.Errorf("%s gave %v, %v", sql, plan, err)
		}
	}
}

func TestColumnNames(t *testing.T) {
	plan, err := compile(`SELECT a.b, x.id, y.id, t[0], count(*), sum(price), count(DISTINCT p.q), sum(price * qty), max(_time), window, window.start,
		window_end, count(*) FILTER (WHERE z), 1, _id, 2 AS sum_price FROM e GROUP BY 1, 2, 3, 4, _id, SESSION('1m')`)
	if err != nil {
		t.Fatal(err)
	}
	want := "b x_id y_id t_0 count sum_price_2 count_distinct_q sum_price_qty max_time start window_end count_2 column _id_2 sum_price"
	if got := strings.Join(plan.Output.Names, " "); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestTheEventTime(t *testing.T) {
	for setting, want := range map[string]string{
		"": "_kafka_time", "@timestamp": `"@timestamp"`, "meta.event-time": `meta."event-time"`, "ts-60": "(ts - 60)", "from": "from", `"sent at"`: `"sent at"`,
	} {
		if plan, err := Compile(Source{Gap: time.Minute, Time: parse.Text{SQL: setting}}); err != nil || plan.Time.String() != want {
			t.Errorf("TIME=%s gave %v, %v", setting, plan, err)
		}
	}
	for _, setting := range []string{"_time", "'ts'", "sent at", "max(ts)"} {
		if _, err := Compile(Source{Gap: time.Minute, Time: parse.Text{SQL: setting}}); err == nil {
			t.Errorf("TIME=%s is accepted", setting)
		}
	}
	plan, err := Compile(Source{Query: parse.Text{SQL: "SELECT 1 FROM e GROUP BY SESSION(sent, '1m')"}, Time: parse.Text{Origin: "TIME", SQL: "ts"}})
	if err != nil || plan.Time.String() != "sent" || len(plan.Warnings) != 1 {
		t.Errorf("got %v, %v", plan, err)
	}
}

func TestOnlyANameThatIsCloseIsSuggested(t *testing.T) {
	for _, name := range []string{"split", "collect_list", "median", "size"} {
		if _, err := compile("SELECT " + name + "(u) FROM e"); err == nil || strings.Contains(err.Error(), "did you mean") {
			t.Errorf("%s gave %v", name, err)
		}
	}
}

func TestTheTablesNameQualifiesAField(t *testing.T) {
	plan, err := compile("SELECT sum(page.size) FROM page WHERE page.size > 0 GROUP BY SESSION('1m')")
	if err != nil || len(plan.Warnings) != 0 || plan.Fields[0].String() != "page.size" || !plan.Fields[0].Qualified {
		t.Errorf("got %v, %v", plan, err)
	}
}

func TestAPlanShowsItsStagesAndExchanges(t *testing.T) {
	plan, err := compile(`WITH visits AS (SELECT u, first(c) AS c FROM e GROUP BY u, SESSION('30m')),
		numbered AS (SELECT c, row_number() OVER (PARTITION BY u ORDER BY window_start) AS n FROM visits),
		hours AS (SELECT c, max(n) AS n FROM numbered GROUP BY c, HOP('1m', '5m')),
		best AS (SELECT * FROM hours QUALIFY rank() OVER (PARTITION BY window ORDER BY n DESC) < 11)
		SELECT count(*) FROM (SELECT count(*) FROM best GROUP BY INSTANT()) GROUP BY TUMBLE('1m')`)
	if err != nil {
		t.Fatal(err)
	}
	got := regexp.MustCompile(`(?m)^(Stage|Exchange)|by key .*|(Session|Tumbling|Sliding|Instant)Window.*|top \d+`).FindAllString(plan.String(), -1)
	want := "Stage|SessionWindow(30m)|Stage|Exchange|by key      first(c)@1|Stage|SlidingWindow(size: 5m, slide: 1m)|" +
		"Exchange|by key      (none)|Stage|top 10|Stage|InstantWindow|Stage|TumblingWindow(1m)"
	if strings.Join(got, "|") != want {
		t.Errorf("got %q", got)
	}
}

func TestSubqueriesThatDoubleAnExpressionAreRefused(t *testing.T) {
	for sql, says := range map[string]string{
		strings.Repeat("SELECT x + x AS x FROM (", 60) + "SELECT x FROM e" + strings.Repeat(")", 60):                                "too complex",
		"SELECT " + strings.Repeat("if(hour(", 40) + "x" + strings.Repeat(") > 1, x AT TIME ZONE 'Asia/Tokyo', x)", 40) + " FROM e": "too complex",
		strings.Repeat("SELECT x FROM (", 5000): "nests more than",
	} {
		if _, err := compile(sql); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("%.30s gave %.300v", sql, err)
		}
	}
}

func TestAnOversizedQueryIsRefused(t *testing.T) {
	for condition, says := range map[string]string{
		strings.Repeat("(", 50_000):                  "nests more than",
		strings.Repeat("NOT ", 50_000):               "nests more than",
		"x" + strings.Repeat("+x", 50_000):           "chains more than",
		"x" + strings.Repeat(" BETWEEN a AND b", 60): "too complex",
		"'" + strings.Repeat("x", MaxBytes) + "'":    "over the limit",
	} {
		if _, err := compile("SELECT 1 FROM e WHERE " + condition + " GROUP BY SESSION('1m')"); err == nil || !strings.Contains(err.Error(), says) || len(err.Error()) > 500 {
			t.Errorf("%.30s gave %.600v", condition, err)
		}
	}
}

func FuzzCompileGivesAPlanOrAnError(f *testing.F) {
	for marked := range mistakes {
		f.Add(unmark.Replace(marked))
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, source := range []Source{{Query: parse.Text{SQL: text}}, {Key: parse.Text{SQL: text}}, {Time: parse.Text{SQL: text}}} {
			source.Gap = time.Minute
			if plan, err := Compile(source); err != nil && err.Error() == "" || err == nil && plan.String() == "" {
				t.Errorf("%+v gave nothing", source)
			}
		}
	})
}
