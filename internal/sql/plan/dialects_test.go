package plan

import (
	"slices"
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/sql/expr"
	"github.com/sessionizer/sessionizer/internal/sql/parse"
	"github.com/sessionizer/sessionizer/internal/sql/parse/parsetest"
)

func TestWhatWeLackIsRefusedByName(t *testing.T) {
	for _, mistake := range parsetest.ReadMistakes(t, "testdata/dialect_mistakes.txt") {
		_, err := compile(mistake.SQL())
		mistake.Check(t, err)
	}
}

func TestNoAdviceIsGivenForABuiltInFunction(t *testing.T) {
	for _, function := range foreignFunctions {
		for name := range strings.FieldsSeq(function.names) {
			if slices.Contains(builtInNames, name) {
				t.Errorf("%s is built in", name)
			}
		}
	}
}

func TestAnotherEnginesWindowHasTheStateOfOurs(t *testing.T) {
	const groups = " GROUP BY k, window_start, `window_end`, window_time;"
	for theirs, ours := range map[string]string{
		"TABLE(SESSION(TABLE `db`.`e` PARTITION BY k, DESCRIPTOR(ts), INTERVAL '5' MINUTE))" + groups: "SESSION('5m')",
		"HOP(DATA => TABLE e, TIMECOL => DESCRIPTOR(ts), SIZE => '1h', SLIDE => '5m')" + groups:       "HOP('5m', '1h')",
		"HOP(e, ts, INTERVAL '5 MINUTES', INTERVAL '1 HOUR')" + groups:                                "HOP('5m', '1h')",
		"e GROUP BY k, session_window(ts, '5 minutes')":                                               "SESSION('5m')",
		"e GROUP BY k, window(ts, '1 hour', '5 minutes')":                                             "HOP('5m', '1h')",
		"e WINDOW HOPPING (SIZE 1 HOUR, ADVANCE BY 5 MINUTES) GROUP BY k":                             "HOP('5m', '1h')",
	} {
		got := mustCompileQuery(t, "SELECT k, count(*) FROM "+theirs)
		want := mustCompileQuery(t, "SELECT k, count(*) FROM e GROUP BY k, "+ours)
		if !got.Identity().Equal(want.Identity()) {
			t.Errorf("%s gave\n%v", theirs, got)
		}
	}
}

func TestOtherEnginesWordsAreStillNames(t *testing.T) {
	request := Request{Query: parse.Text{SQL: `SELECT session_window(a) exclude, tumble_end(a) except, iff(a) pivot,
		windowstart, rowtime, window_time FROM session emit`}}
	for _, name := range []string{"session_window", "tumble_end", "iff"} {
		request.Functions = append(request.Functions, &expr.External{Name: name, Min: 1, Max: 1})
	}
	plan, err := Compile(request)
	if err != nil || describeAll(plan.Fields) != "a, windowstart, rowtime, window_time, _kafka_time, _key" {
		t.Errorf("got %v, %v", plan, err)
	}
}

func TestAPlanIsExplainedInTheWordsOfItsQuery(t *testing.T) {
	text := mustCompileQuery(t, `WITH visits AS (
		SELECT p.tier, funnel(a IS NOT NULL, -- comment
			b).level AS steps FROM e JOIN 't.csv' AS p ON p.k = k
		GROUP BY k, p.tier, SESSION('1m', end_when => a IS NULL))
		SELECT count(*) FILTER (WHERE steps >= 2) AS done, '`+"\x1b"+`' AS c
		FROM visits GROUP BY tier, TUMBLE('1h')`).String()

	for _, want := range []string{
		"where       't.csv' has a matching row\n",
		"SessionWindow(1m, end_when => a IS NULL)\n",
		"aggregate   funnel(a IS NOT NULL, b)\n",
		"by key      p.tier\n",
		"aggregate   count(*) FILTER (WHERE steps >= 2) AS done\n",
		`'\u001b'`,
	} {
		if !strings.Contains(text, want) {
			t.Errorf("%q is not in\n%s", want, text)
		}
	}
}

func TestExcludeTakesANameFromTheEventAndTheTables(t *testing.T) {
	plan := mustCompileQuery(t, "SELECT * EXCLUDE (ip, p.cost, e.n) FROM e JOIN 'p.csv' AS p USING (k)")
	const want = "MERGE(EXCLUDE(*, 'ip', n), EXCLUDE(LOOKUP(* BY k)(k), 'ip', LOOKUP(cost BY k)(k)))"
	if got := plan.Output.Columns[0].String(); got != want {
		t.Errorf("got %s", got)
	}
}

func TestInWhereATablesColumnWinsOverAnAlias(t *testing.T) {
	plan := mustCompileQuery(t, "SELECT n AS cost FROM (SELECT * FROM e LEFT JOIN 'p.csv' USING (k)) WHERE cost")
	const want = "CASE(HAS(cost), cost, CASE(LOOKUP(HAS(cost) BY k)(k), LOOKUP(cost BY k)(k), "
	if got := plan.Filter.String(); !strings.HasPrefix(got, want) || plan.Tables[0].Ambiguities([]string{"cost"}) == nil {
		t.Errorf("got %s", got)
	}
}

func TestEmitOnWindowCloseIsEmitFinal(t *testing.T) {
	plan := mustCompileQuery(t, "SELECT max(rowtime) FROM TUMBLE(e, ts, '1h') GROUP BY window_end EMIT ON WINDOW CLOSE")
	if !plan.Last().Once || !strings.Contains(describeAll(plan.Fields), "rowtime") {
		t.Errorf("got\n%v", plan)
	}
}

func TestAJoinedTableCanBeNamedEmit(t *testing.T) {
	mustCompileQuery(t, "SELECT emit.cost FROM e JOIN 'p.csv' emit ON emit.k = k")
}

func TestAKeyThatThePlannerComputesIsPutInWords(t *testing.T) {
	text := mustCompileQuery(t, `SELECT k, window_start, window_end, window_time, count(*)
		FROM SESSION(TABLE e PARTITION BY k, DESCRIPTOR(ts), '1m') GROUP BY ALL`).String()
	if !strings.Contains(text, "window_time window_end - '1ms'\n") {
		t.Errorf("got\n%s", text)
	}
}

func TestAnAliasDoesNotHideAColumnOfFlinksWindow(t *testing.T) {
	const from = " FROM SESSION(e PARTITION BY k, DESCRIPTOR(ts), '1m') WHERE n GROUP BY k, window_start, window_end"
	got := mustCompileQuery(t, "SELECT hour(window_start) AS window_start, epoch(window_start)"+from)
	want := mustCompileQuery(t, "SELECT hour(window_start) AS began, epoch(window_start)"+from)
	if !got.Identity().Equal(want.Identity()) || !equal(got.Output.Columns[1], want.Output.Columns[1]) {
		t.Errorf("got\n%v", got)
	}
}
