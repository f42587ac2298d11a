package plan

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sessionizer/sessionizer/internal/sql/parse"
	"github.com/sessionizer/sessionizer/internal/sql/parse/parsetest"
)

func compile(sql string) (*Plan, error) {
	return Compile(Request{Query: parse.Text{Origin: "query", SQL: sql}})
}

func mustCompileQuery(t *testing.T, sql string) *Plan {
	t.Helper()
	plan, err := compile(sql)
	if err != nil {
		t.Fatal(err)
	}
	return plan
}

func TestAMistakeIsPointedAt(t *testing.T) {
	for _, mistake := range parsetest.ReadMistakes(t, "testdata/mistakes.txt") {
		_, err := compile(mistake.SQL())
		mistake.Check(t, err)
	}
}

func TestAnErrorShowsItsLine(t *testing.T) {
	_, err := compile("SELECT u,\r\n\t'é', cuont(*)\r\nFROM e GROUP BY u, SESSION('1m')")
	want := "query, line 2, column 7: unknown function cuont; did you mean count?\n   'é', cuont(*)\n        ^^^^^"
	if err == nil || err.Error() != want {
		t.Errorf("got\n%v\nwant\n%s", err, want)
	}
}

func TestSpellingsOfOneQueryGiveOneStage(t *testing.T) {
	const want = "[lower(user)] 5m0s [count(*) sum(order.total)]"
	for _, sql := range []string{
		"SELECT lower(user), count(*), sum(order.total) FROM e GROUP BY lower(user), SESSION('5m')",
		"\uFEFFselect LOWER(user) who, SUM(`order`.\"total\"), Count(*) -- why\n" +
			"from web-clicks.v2 /* x */ group by who, session(interval '5' minute);",
		"SELECT lower(user) AS user, SESSION(INTERVAL '5 minutes') AS window, count(*) " +
			"FROM e GROUP BY 1, 2 HAVING sum(order.total) > count(*)",
		"SELECT session('300s') AS w, w.start, count(*) AS n, sum(c.order.total) / n " +
			"FROM clicks AS c GROUP BY lower(c.user), w",
		"SELECT SESSION(_time, INTERVAL 5 MINUTES), count(*), sum(order['total']) FROM e GROUP BY (lower(user))",
	} {
		plan := mustCompileQuery(t, sql)
		stage := plan.Last()
		got := fmt.Sprint(stage.Keys, stage.Session.Gap, stage.Aggregates)
		if got != want || len(plan.Stages) != 1 || stage.Once || stage.Session.HasRules() {
			t.Errorf("%s gave %s, in\n%v", sql, got, plan)
		}
	}
}

func TestColumnsAreNamedAfterTheirExpressions(t *testing.T) {
	plan := mustCompileQuery(t, `SELECT a.b, x.id, y.id, t[0], count(*), sum(price), count(DISTINCT p.q),
		sum(price * qty), max(_time), window, window.start, window_end, count(*) FILTER (WHERE z), 1, _id,
		2 AS sum_price FROM e GROUP BY 1, 2, 3, 4, _id, SESSION('1m')`)

	const want = "b x_id y_id t_0 count sum_price_2 count_distinct_q sum_price_qty max_time start window_end " +
		"count_2 column _id_2 sum_price"
	if got := strings.Join(plan.Output.Names, " "); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestTheSettingTimeNamesTheEventTime(t *testing.T) {
	for setting, want := range map[string]string{
		"":                "_kafka_time",
		"@timestamp":      `"@timestamp"`,
		"meta.event-time": `meta."event-time"`,
		"ts-60":           "(ts - 60)",
		"from":            "from",
		`"sent at"`:       `"sent at"`,
	} {
		plan, err := Compile(Request{Gap: time.Minute, Time: parse.Text{SQL: setting}})
		if err != nil || plan.Time.String() != want {
			t.Errorf("TIME=%s gave %v, %v", setting, plan, err)
		}
	}

	for _, setting := range []string{"_time", "'ts'", "sent at", "max(ts)"} {
		if _, err := Compile(Request{Gap: time.Minute, Time: parse.Text{SQL: setting}}); err == nil {
			t.Errorf("TIME=%s is accepted", setting)
		}
	}
}

func TestAWindowsTimeOverridesTheSettingWithAWarning(t *testing.T) {
	plan, err := Compile(Request{
		Query: parse.Text{SQL: "SELECT 1 FROM e GROUP BY SESSION(sent, '1m')"},
		Time:  parse.Text{Origin: "TIME", SQL: "ts"},
	})
	if err != nil || plan.Time.String() != "sent" || len(plan.Warnings) != 1 {
		t.Errorf("got %v, %v", plan, err)
	}
}

func TestOnlyANameThatIsCloseIsSuggested(t *testing.T) {
	for _, name := range []string{"sumif", "percentile", "size"} {
		_, err := compile("SELECT " + name + "(u) FROM e")
		if err == nil || strings.Contains(err.Error(), "did you mean") {
			t.Errorf("%s gave %v", name, err)
		}
	}
}

func TestTheTablesNameQualifiesAField(t *testing.T) {
	plan := mustCompileQuery(t, "SELECT sum(page.size) FROM page WHERE page.size > 0 GROUP BY SESSION('1m')")
	if len(plan.Warnings) != 0 || plan.Fields[0].String() != "page.size" || !plan.Fields[0].Qualified {
		t.Errorf("got %v", plan)
	}
}

func TestAPlanShowsItsStagesAndShuffles(t *testing.T) {
	plan := mustCompileQuery(t, `WITH visits AS (SELECT u, first(c) AS c FROM e GROUP BY u, SESSION('30m')),
		numbered AS (SELECT c, row_number() OVER (PARTITION BY u ORDER BY window_start) AS n FROM visits),
		hours AS (SELECT c, max(n) AS n FROM numbered GROUP BY c, HOP('1m', '5m')),
		best AS (SELECT * FROM hours QUALIFY rank() OVER (PARTITION BY window ORDER BY n DESC) < 11)
		SELECT count(*) FROM (SELECT count(*) FROM best GROUP BY INSTANT()) GROUP BY TUMBLE('1m')`)

	outline := regexp.MustCompile(`(?m)^(Stage|Exchange)|by key .*|(Session|Tumbling|Sliding|Instant)Window.*|top \d+`)
	want := []string{
		"Stage", "SessionWindow(30m)",
		"Stage",
		"Exchange", "by key      c",
		"Stage", "SlidingWindow(size: 5m, slide: 1m)",
		"Exchange", "by key      (none)",
		"Stage", "top 10",
		"Stage", "InstantWindow",
		"Stage", "TumblingWindow(1m)",
	}
	if got := outline.FindAllString(plan.String(), -1); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestStoredValuesDoNotDependOnTheOrderOfSelect(t *testing.T) {
	for _, c := range []struct{ first, second, rest string }{
		{"sum(b)", "max(a)", "GROUP BY SESSION('1m')"},
		{"b, lag(d) OVER w", "a, sum(c) OVER w", "WINDOW w AS (ORDER BY _time)"},
	} {
		forward := mustCompileQuery(t, "SELECT "+c.first+", "+c.second+" FROM e "+c.rest).Last()
		backward := mustCompileQuery(t, "SELECT "+c.second+", "+c.first+" FROM e "+c.rest).Last()
		if len(forward.Values) < 2 || !slices.EqualFunc(forward.Values, backward.Values, equal) {
			t.Errorf("the values are %v and %v", forward.Values, backward.Values)
		}
	}
}

func TestAFilterOnARankBecomesATopN(t *testing.T) {
	for condition, want := range map[string]int64{
		"r <= 3":           3,
		"4 > r":            3,
		"r IN (1, 5)":      5,
		"r < 9 AND r <= 2": 2,
		"r = 1 OR r = 7":   7,
		"r = 1 OR x = 7":   0,
		"r > 3":            0,
		"r <= x":           0,
	} {
		const ranked = "SELECT x, rank() OVER (PARTITION BY TUMBLE('1h') ORDER BY x) AS r FROM e QUALIFY "
		if got := mustCompileQuery(t, ranked+condition).Last().Over.Top.Limit; got != want {
			t.Errorf("%s gave the limit %d, want %d", condition, got, want)
		}
	}
}

func TestWhatAllElementsShareIsComputedBeforeUnnest(t *testing.T) {
	plan := mustCompileQuery(t, "SELECT lower(site), upper(item.name) FROM e, UNNEST(items) AS item")
	if got := fmt.Sprint(plan.Unnests[0].Computed); got != "[lower(site)]" {
		t.Errorf("UNNEST computes %s", got)
	}
}

func FuzzCompileGivesAPlanOrAnError(f *testing.F) {
	for _, mistake := range parsetest.ReadMistakes(f, "testdata/mistakes.txt") {
		f.Add(mistake.SQL())
	}
	f.Add(`SELECT person, first(x.n), funnel(a, p.b, within => '1h').level
		FROM STITCH((SELECT c.*, m.u FROM e AS c JOIN m USING (mail)), device => d, user => u, reset_when => out) AS s
		LEFT JOIN plans FOR SYSTEM_TIME AS OF ts AS p ON p._key = person_user, UNNEST(items) AS x
		WHERE s.ok AND person <> 'user:0' GROUP BY person, SESSION(ts, '30m', split_on => p.tier)`)
	f.Add(`SELECT *, lag(name) OVER (PARTITION BY k ORDER BY _time)
		FROM (SELECT * FROM e JOIN 'a.csv' ON lower(a.k) = k LEFT JOIN 'b.csv' ON lower(b.k) = k)`)
	f.Add("SELECT geoip(ip).city, traffic_source(url, ref).channel, url_domain(ref) FROM e")

	f.Fuzz(func(t *testing.T, sql string) {
		text := parse.Text{SQL: sql}
		for _, source := range []Request{{Query: text}, {Key: text}, {Time: text}, {DedupBy: text}} {
			source.Gap = time.Minute
			plan, err := Compile(source)
			if err != nil && err.Error() == "" {
				t.Errorf("%+v gave an empty error", source)
			}
			if err == nil && plan.String() == "" {
				t.Errorf("%+v gave an empty plan", source)
			}
		}
	})
}
