package plan

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/sql/parse"
)

func describeTables(plan *Plan) string {
	var text strings.Builder
	for _, t := range plan.Tables {
		fmt.Fprint(&text, t, " by ", t.Keys, " keeps ", t.Columns, "; ")
	}
	return text.String()
}

func TestATableKeepsOnlyWhatTheQueryNames(t *testing.T) {
	for query, want := range map[string]string{
		"1 FROM e JOIN 'data/p.csv.gz' USING (b, a)":                "'data/p.csv.gz' by [a b] keeps []; ",
		`p._key FROM e JOIN "p.CSV" ON a = P.a`:                     `'p.CSV' by [a] keeps ["_key"]; `,
		`p._key.id, p.x.y[0] FROM e JOIN "shop.p" ON p._key = a`:    "shop.p by [_key] keeps [_key.id x.y[0]]; ",
		"p.* FROM e JOIN my-plans.v2 p ON lower(p.m) = a":           "my-plans.v2 by [lower(m)] keeps [*]; ",
		"x FROM (SELECT t.* FROM e JOIN t ON t.a = a AND t.on = 1)": "t by [a on] keeps [x]; ",

		"a.x, b.x, b.y FROM e JOIN t AS a ON a.k = buyer JOIN t AS b ON b.k = seller": "t by [k] keeps [x y]; ",
		"a.x, b.y FROM e JOIN t AS a ON a.k = k JOIN t AS b ON b.j = a.z": "t by [k] keeps [z x]; " +
			"t by [j] keeps [y]; ",
	} {
		if got := describeTables(mustCompileQuery(t, "SELECT "+query)); got != want {
			t.Errorf("%s\ngot  %s\nwant %s", query, got, want)
		}
	}
}

func TestStateOutlivesTheRenamingOfATable(t *testing.T) {
	stored := mustCompileQuery(t, `SELECT sum(p.price) FROM e LEFT JOIN 'p.csv' ON p.sku = sku AND p.shop = shop
		GROUP BY p.kind, SESSION('1m')`)
	renamed := mustCompileQuery(t, `SELECT sum(q.price) FROM e AS c JOIN 'other.csv' AS o ON o.sku = c.sku
		JOIN '/data/new.parquet' AS q ON c.shop = q.shop AND q.sku = c.sku GROUP BY q.kind, SESSION('1m')`)
	rekeyed := mustCompileQuery(t, `SELECT sum(p.price) FROM e LEFT JOIN 'p.csv' ON p.ean = sku AND p.shop = shop
		GROUP BY p.kind, SESSION('1m')`)

	if d := renamed.Compare(stored.Identity()); d.Text != "" || renamed.Digest() == stored.Digest() {
		t.Errorf("another name gave %+v", d)
	}
	if d := rekeyed.Compare(stored.Identity()); d.Migratable {
		t.Errorf("another key gave %+v", d)
	}
}

func TestTablesWithOneKeyAreToldApartInAnyOrder(t *testing.T) {
	const (
		first  = " LEFT JOIN 'a.csv' ON a.k = k"
		second = " LEFT JOIN 'b.csv' ON b.k = k"
		want   = "[min(LOOKUP(x IN '''a.csv''' BY k)(k)) min(LOOKUP(x IN '''b.csv''' BY k)(k))]"
	)
	for _, joins := range []string{first + second, second + first} {
		plan := mustCompileQuery(t, "SELECT min(a.x), min(b.x) FROM e"+joins+" GROUP BY SESSION('1m')")
		if got := fmt.Sprint(plan.Last().Aggregates); got != want {
			t.Errorf("%s gave %s", joins, got)
		}
	}
}

func TestALookupRunsAsEarlyAsItsKeysAllow(t *testing.T) {
	const visits = " GROUP BY person, SESSION('1m')"
	for query, isLate := range map[string]bool{
		"t.x FROM e JOIN t ON t._key = k":                                      false,
		"t.x, lag(t.y) OVER (ORDER BY _time) FROM e JOIN t ON t._key = k":      false,
		"min(t.x)" + stitched + "JOIN t ON t._key = k" + visits:                false,
		"min(t.x)" + stitched + "LEFT JOIN t ON t._key = person_user" + visits: true,
		"count(*)" + stitched + "JOIN t ON t._key = person_user" + visits:      true,
		"t.x FROM (SELECT k FROM e GROUP BY k, TUMBLE('1m')) JOIN t USING (k)": true,
	} {
		if plan := mustCompileQuery(t, "SELECT "+query); plan.LooksUpAfterInput() != isLate {
			t.Errorf("%s gave\n%v", query, plan)
		}
	}
}

func TestTheTimeOfAJoinIsTheEventTime(t *testing.T) {
	for _, query := range []string{
		"SELECT t.x FROM e AS c JOIN t FOR SYSTEM_TIME AS OF c.ts ON t._key = k",
		"SELECT min(u.x) FROM e JOIN t AS u FOR SYSTEM_TIME AS OF ts ON u._key = k GROUP BY SESSION(e.ts, '1m')",
		"SELECT min(t.x) FROM e JOIN t ON t._key = k GROUP BY SESSION(ts, '1m')",
		"SELECT min(x) FROM (SELECT * FROM e JOIN t ON t._key = k) GROUP BY SESSION(ts, '1m')",
		"SELECT y FROM e JOIN t FOR SYSTEM_TIME AS OF ts ON t._key = k, UNNEST(t.tags) AS y",
	} {
		if plan := mustCompileQuery(t, query); plan.Time.String() != "ts" || len(plan.Warnings) > 0 {
			t.Errorf("%s gave %q, and\n%v", query, plan.Warnings, plan)
		}
	}
}

func TestEachSpellingOfTheEventTimeServesAJoin(t *testing.T) {
	const star = " FROM (SELECT * FROM e JOIN t ON t._key = k)"
	for _, c := range []struct{ setting, query, want string }{
		{"ts", "t.x FROM e JOIN t FOR SYSTEM_TIME AS OF CAST(e.ts AS TIMESTAMP) ON t._key = k", "ts"},
		{"ts", "y FROM e JOIN t ON t._key = k, UNNEST(t.tags) AS y", "ts"},
		{"ts", "y" + star + ", UNNEST(items) AS y", "ts"},
		{"", "min(x)" + star + " GROUP BY SESSION(coalesce(ts, sent), '1m')", "coalesce(ts, sent)"},
	} {
		plan, err := Compile(Request{Query: parse.Text{SQL: "SELECT " + c.query}, Time: parse.Text{SQL: c.setting}})
		if err != nil || plan.Time.String() != c.want {
			t.Errorf("%+v gave %v, %v", c, plan, err)
		}
	}
}

func TestAnArrayFromATopicCannotGiveTheTimeOfItsLookup(t *testing.T) {
	for _, query := range []string{
		"SELECT y FROM e JOIN t ON t._key = k, UNNEST(t.tags) AS y",
		"SELECT unnest(t.tags) AS y FROM e JOIN t ON t._key = k",
	} {
		_, err := Compile(Request{Query: parse.Text{SQL: query}, Time: parse.Text{SQL: "y.ts"}})
		if !strings.Contains(fmt.Sprint(err), "times of their own") {
			t.Errorf("%s gave %v", query, err)
		}
	}
}

func TestAColumnBesideATablesStarKeepsBoth(t *testing.T) {
	for items, want := range map[string]string{
		"e.a, t.*":     `["a" ""]`,
		"t.*, t.x * 2": `["x_2" ""]`,
		"*, t.x * 2":   `["" "x_2"]`,
		"e.*, t.x * 2": `["" "x"]`,
	} {
		plan := mustCompileQuery(t, "SELECT "+items+" FROM e JOIN t USING (a)")
		if got := fmt.Sprintf("%q", plan.Output.Names); got != want {
			t.Errorf("%s gave %s", items, got)
		}
	}
}

func TestARequestErasesAsMuchThroughTheStarOfAJoin(t *testing.T) {
	plan, err := Compile(Request{
		Query: parse.Text{SQL: "SELECT count(*) FROM (SELECT * FROM e JOIN t ON t._key = u) " +
			"GROUP BY u, country, SESSION('1m')"},
		ForgetWhen: parse.Text{SQL: "forget AND u IS NOT NULL"},
	})
	if err != nil {
		t.Fatal(err)
	}
	if got := fmt.Sprint(plan.RequiredParts, plan.OptionalParts); got != "[0] [{1 [country]}]" {
		t.Errorf("got %s", got)
	}
}

func TestAStarTakesInTheTablesAfterTheEvent(t *testing.T) {
	const joined = " FROM e JOIN 't.csv' ON t.a = a"
	for query, want := range map[string]string{
		"SELECT *" + joined:                      "[MERGE(*, LOOKUP(* BY a)(a))]",
		"SELECT t.*, e.*" + joined:               "[MERGE(*, LOOKUP(* BY a)(a))]",
		"SELECT e.*, t.x" + joined:               "[* LOOKUP(x BY a)(a)]",
		"SELECT b, t.*" + joined:                 "[b LOOKUP(* BY a)(a)]",
		"SELECT * FROM (SELECT *" + joined + ")": "[MERGE(*, LOOKUP(* BY a)(a))]",
		"SELECT x FROM (SELECT *" + joined + ")": "[CASE(HAS(x), x, LOOKUP(x BY a)(a))]",
	} {
		if got := fmt.Sprint(mustCompileQuery(t, query).Output.Columns); got != want {
			t.Errorf("%s gave %s", query, got)
		}
	}
}

func TestNoSettingDependsOnATable(t *testing.T) {
	query := parse.Text{SQL: "SELECT count(*) FROM e JOIN t ON t._key = u GROUP BY u, SESSION('1m')"}
	setting := parse.Text{SQL: "t.x"}
	for _, request := range []Request{{ForgetWhen: setting}, {Time: setting}, {DedupBy: setting}} {
		request.Query = query
		_, err := Compile(request)
		if mistake, ok := errors.AsType[*parse.Error](err); !ok || mistake.At.String() != setting.SQL {
			t.Errorf("%+v gave %v", request, err)
		}
	}
}

func TestLikelyMistakesInAJoinAreWarnedOf(t *testing.T) {
	for query, want := range map[string]string{
		"SELECT p.x FROM e JOIN products.csv AS p ON p.a = a":                "takes single quotes",
		"SELECT p.x FROM e JOIN 'p.csv' FOR SYSTEM_TIME AS OF ts ON p.a = a": "has no effect",
		"SELECT x FROM e LEFT JOIN t ON t.a = a":                             "nothing reads the table t",
	} {
		if got := fmt.Sprint(mustCompileQuery(t, query).Warnings); !strings.Contains(got, want) {
			t.Errorf("%s gave %s", query, got)
		}
	}
}

func TestANameThatCouldBeATablesIsWarnedOf(t *testing.T) {
	plan := mustCompileQuery(t, "SELECT sku, kind, e.price, p.name, other FROM e JOIN 'p.csv' USING (sku)")
	got := plan.Tables[0].Ambiguities([]string{"sku", "kind", "price", "name"})
	if len(got) != 1 || !strings.Contains(got[0], "write p.kind") {
		t.Errorf("got %q", got)
	}
}

func TestTheWordsOfJoinsAreStillNames(t *testing.T) {
	for _, query := range []string{
		"SELECT stitch.a, x FROM stitch, UNNEST(b) AS x",
		"SELECT anti.a, x FROM e anti JOIN UNNEST(b) AS x",
		"SELECT natural.a, x FROM e natural LEFT OUTER JOIN LATERAL UNNEST(b) AS x ON TRUE",
	} {
		mustCompileQuery(t, query)
	}
}

func TestAChainOfJoinsCannotExplode(t *testing.T) {
	query := "SELECT t60.x FROM e JOIN 't.csv' AS t0 ON t0.a = a"
	for i := range 60 {
		query += fmt.Sprintf(" JOIN 't.csv' AS t%d ON t%[1]d.a = t%d.x || t%[2]d.y", i+1, i)
	}
	if _, err := compile(query); !strings.Contains(fmt.Sprint(err), "too complex") {
		t.Errorf("got %v", err)
	}
}
