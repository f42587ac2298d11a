package parse_test

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/sql/parse"
	"github.com/sessionizer/sessionizer/internal/sql/parse/parsetest"
)

func sqlText(sql string) *parse.Text { return &parse.Text{Origin: "query", SQL: sql} }

func mustParse(t *testing.T, sql string) *parse.Select {
	t.Helper()
	statement, err := parse.Query(sqlText(sql))
	if err != nil {
		t.Fatal(err)
	}
	return statement.Select
}

// prefix writes expressions in prefix notation, which shows how they nest.
func prefix(nodes ...*parse.Node) string {
	var parts []string
	for _, n := range nodes {
		switch n.Kind {
		case parse.KindLiteral:
			parts = append(parts, n.Literal.String())
		case parse.KindName:
			parts = append(parts, n.Path.String())
		case parse.KindStar:
			parts = append(parts, "*")
		case parse.KindPath:
			parts = append(parts, "(path "+prefix(n.Args...)+" "+n.Path.String()+")")
		case parse.KindFind:
			parts = append(parts, "(find "+prefix(n.Args[0], n.Filter)+")")
		default:
			parts = append(parts, "("+n.Name+" "+prefix(n.Args...)+")")
		}
	}
	return strings.Join(parts, " ")
}

func TestExpressionsNestByPrecedence(t *testing.T) {
	for expression, want := range map[string]string{
		"a OR b AND NOT c = d":          "(OR a (AND b (NOT (= c d))))",
		"a - b - c * d":                 "(- (- a b) (* c d))",
		"(a - b) * -c":                  "(* (- a b) (NEGATE c))",
		"a || b + 1 != c":               "(<> (|| a (+ b 1)) c)",
		"a - -1":                        "(- a -1)",
		"a NOT BETWEEN 1 AND 2 AND b":   "(AND (NOT (AND (>= a 1) (<= a 2))) b)",
		"a IS NOT DISTINCT FROM b":      "(NOT (IS DISTINCT FROM a b))",
		"a NOTNULL":                     "(NOT (IS NULL a))",
		"a NOT IN (1, 2)":               "(NOT (IN a 1 2))",
		"a ILIKE b ESCAPE c":            "(ILIKE a b c)",
		"-a::int":                       "(NEGATE (BIGINT a))",
		"CASE a WHEN 1 THEN b END":      "(CASE (= a 1) b)",
		"a.b[0]['c']":                   "a.b[0].c",
		"F(a)[k = 1].b":                 "(path (find (f a) (= k 1)) b)",
		"CAST(a AS DECIMAL(4, 2))":      "(DECIMAL a 4 2)",
		"extract(hour FROM t)":          "(date_part hour t)",
		"position(a IN b)":              "(strpos b a)",
		"substring(a FOR 2)":            "(substring a 1 2)",
		"session(g, Max_Events => 2)":   "(session g (max_events 2))",
		`'it''s' || E'\u00e9'`:          "(|| it's é)",
		"INTERVAL -2 MINUTE":            "-120",
		"interval - 2":                  "(- interval 2)",
		"ALL a":                         "a",
		"a -- b\r+ c":                   "(+ a c)",
		"all * a":                       "(* all a)",
		"a /* b */ + -- c\n\u00a0group": "(+ a group)",
	} {
		query := mustParse(t, "SELECT "+expression+" FROM e")
		if got := prefix(query.Items[0].Node); got != want {
			t.Errorf("%s gave %s, want %s", expression, got, want)
		}
	}
}

const everyClause = `WITH w AS (SELECT a FROM web-clicks.v2)
	SELECT b total, sum(c) FILTER (WHERE d) OVER (v ORDER BY e DESC ROWS f PRECEDING) AS "n"
	FROM w x LEFT JOIN UNNEST(g) AS t(item) ON TRUE
	WHERE h GROUP BY ALL, i HAVING j QUALIFY k WINDOW v AS (PARTITION BY l);`

const everyJoin = `SELECT 1 FROM stitch(clicks c, device => a, USER => b)
	INNER JOIN 'data/products.csv.gz' USING (sku, shop), UNNEST(items) AS item
	LEFT OUTER JOIN billing.plans-v2 FOR SYSTEM_TIME AS OF c.ts AS p ON p._key = b
	JOIN "db.users" FOR SYSTEM_TIME AS OF _time ON users.id = b`

func TestEachJoinHasItsPlaceInTheTree(t *testing.T) {
	query := mustParse(t, everyJoin)
	got := []string{fmt.Sprint(query.Table, " ", query.TableAlias, " ", len(query.Stitch.Arguments))}
	for _, join := range query.Joins {
		got = append(got, fmt.Sprintf("%s as %s, file %t, left %t, timed %t, after %d, on %s",
			join.Table.Name, join.Alias.Name, join.IsFile, join.IsLeft, join.AsOf != nil, join.Unnests, join.On.Name))
	}

	want := []string{
		"clicks c 2",
		"data/products.csv.gz as products, file true, left false, timed false, after 0, on AND",
		"billing.plans-v2 as p, file false, left true, timed true, after 1, on =",
		"db.users as users, file false, left false, timed true, after 1, on =",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestEachClauseHasItsPlaceInTheTree(t *testing.T) {
	query := mustParse(t, everyClause)
	unnest := query.Unnests[0]
	over := query.Items[1].Node.Over

	for _, c := range []struct{ got, want any }{
		{query.With[0].Query.Table, "web-clicks.v2"},
		{query.Items[0].Alias + " " + query.Items[1].Alias, "total n"},
		{query.Table + " " + query.TableAlias, "w x"},
		{unnest.Table + " " + unnest.Name, "t item"},
		{unnest.KeepsEmpty, true},
		{prefix(query.Where, query.Having, query.Qualify), "h j k"},
		{prefix(query.GroupBy...), "i"},
		{query.GroupByAll, true},
		{prefix(query.NamedWindow("V").PartitionBy...), "l"},
		{over.Base.Name, "v"},
		{over.OrderBy[0].Descending, true},
		{over.Frame.At.String(), "ROWS f PRECEDING"},
		{over.Frame.Start.Side, parse.Preceding},
		{over.Frame.End.Side, parse.CurrentRow},
	} {
		if !reflect.DeepEqual(c.got, c.want) {
			t.Errorf("got %v, want %v", c.got, c.want)
		}
	}
}

func TestWalkReachesEveryExpressionOnce(t *testing.T) {
	var names []string
	parse.Walk(mustParse(t, everyClause).Expressions(), func(n *parse.Node) {
		if name, ok := n.SimpleName(); ok {
			names = append(names, name)
		}
	})
	if got := strings.Join(names, ""); got != "abcefdlkghij" {
		t.Errorf("visited %s", got)
	}

	visits := 0
	doubling := mustParse(t, "SELECT x"+strings.Repeat(" BETWEEN a AND b", 100)+" FROM e")
	parse.Walk(doubling.Expressions(), func(*parse.Node) { visits++ })
	if visits != 1+100*5 {
		t.Errorf("%d visits to shared nodes", visits)
	}
}

func TestOnlySubqueriesAndWindowsMakeAQueryCompound(t *testing.T) {
	for sql, want := range map[string]bool{
		"SELECT count(*) FROM e GROUP BY SESSION('1m')": false,
		"SELECT a FROM (SELECT a FROM e)":               true,
		"SELECT lag(a) OVER () FROM e":                  true,
		"SELECT a FROM e WINDOW w AS ()":                true,
	} {
		statement, err := parse.Query(sqlText(sql))
		if err != nil || statement.Compound != want {
			t.Errorf("%s gave %v, %v", sql, statement.Compound, err)
		}
	}
}

func TestAHyphenInASettingIsPartOfANameOnlyAmongPaths(t *testing.T) {
	eventTime := func(text *parse.Text) ([]*parse.Node, error) {
		n, err := parse.EventTime(text)
		return []*parse.Node{n}, err
	}
	for _, c := range []struct {
		parse      func(*parse.Text) ([]*parse.Node, error)
		text, want string
	}{
		{parse.KeyFields, "user-id, a.b-2", `"user-id" a."b-2"`},
		{eventTime, "event-time", `"event-time"`},
		{eventTime, "ts-60", "(- ts 60)"},
		{parse.EventID, "event-id, n", `"event-id" n`},
		{parse.EventID, "a-b, lower(n)", "(- a b) (lower n)"},
	} {
		nodes, err := c.parse(sqlText(c.text))
		if err != nil {
			t.Fatal(err)
		}
		if got := prefix(nodes...); got != c.want {
			t.Errorf("%s gave %s, want %s", c.text, got, c.want)
		}
	}

	_, err := parse.KeyFields(sqlText("lower(a)"))
	parsetest.Mistake{Marked: "lower«(»a)", Says: "an expression needs a query"}.Check(t, err)
}

func TestAMistakeIsPointedAt(t *testing.T) {
	for _, mistake := range parsetest.ReadMistakes(t, "testdata/mistakes.txt") {
		_, err := parse.Query(sqlText(mistake.SQL()))
		mistake.Check(t, err)
	}
}

func TestAnErrorShowsOnlyThePartOfALongLineAroundIt(t *testing.T) {
	columns := strings.Repeat("a, ", 40)
	_, err := parse.Query(sqlText("SELECT\n" + columns + "30m, " + columns + "a FROM e"))
	if err == nil {
		t.Fatal("there was no error")
	}

	lines := strings.Split(err.Error(), "\n")
	if !strings.HasPrefix(lines[0], "query, line 2, column 121: ") {
		t.Errorf("the place is %s", lines[0])
	}
	isShortened := strings.HasPrefix(lines[1], "  ...") && strings.HasSuffix(lines[1], "...")
	if !isShortened || strings.Index(lines[1], "30m") != strings.Index(lines[2], "^^^") {
		t.Errorf("the excerpt is\n%s\n%s", lines[1], lines[2])
	}
}

func TestAnOversizedQueryIsRefusedBriefly(t *testing.T) {
	const where = "SELECT 1 FROM e WHERE "
	for _, c := range []struct{ sql, says string }{
		{where + strings.Repeat("(", 50_000), "nests more than"},
		{where + strings.Repeat("NOT ", 50_000), "nests more than"},
		{strings.Repeat("SELECT x FROM (", 5000), "nests more than"},
		{where + "x" + strings.Repeat("+x", 50_000), "chains more than"},
		{where + "x" + strings.Repeat(".x", 1000), "deeper than a record"},
		{where + "'" + strings.Repeat("x", parse.MaxBytes) + "'", "over the limit"},
	} {
		_, err := parse.Query(sqlText(c.sql))
		if err == nil || !strings.Contains(err.Error(), c.says) || len(err.Error()) > 500 {
			t.Errorf("%.40s gave %.600v", c.sql, err)
		}
	}
}

func FuzzParseGivesATreeOrAnErrorWithinTheText(f *testing.F) {
	f.Add(everyClause)
	f.Add(everyJoin)
	for _, mistake := range parsetest.ReadMistakes(f, "testdata/mistakes.txt") {
		f.Add(mistake.SQL())
	}

	f.Fuzz(func(t *testing.T, sql string) {
		checkSpan := func(at parse.Span) {
			if at.Start < 0 || at.End < at.Start || at.End > len(sql) {
				t.Fatalf("the span from %d to %d is outside the text", at.Start, at.End)
			}
		}

		statement, queryErr := parse.Query(sqlText(sql))
		if queryErr == nil {
			parse.Walk(statement.Select.Expressions(), func(n *parse.Node) { checkSpan(n.At) })
		}

		_, keyErr := parse.KeyFields(sqlText(sql))
		_, timeErr := parse.EventTime(sqlText(sql))
		_, idErr := parse.EventID(sqlText(sql))
		for _, err := range []error{queryErr, keyErr, timeErr, idErr} {
			if err == nil {
				continue
			}
			mistake, ok := errors.AsType[*parse.Error](err)
			if !ok || mistake.Message == "" || err.Error() == "" {
				t.Fatalf("the error is %#v", err)
			}
			checkSpan(mistake.At)
		}
	})
}
