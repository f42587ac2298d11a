package plan

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/sql/parse"
)

// numberedList joins copies of an item with commas. In each copy, # stands for its number and @ for the number before.
func numberedList(count int, item string) string {
	var items []string
	for i := range count {
		items = append(items, strings.NewReplacer("#", fmt.Sprint(i+1), "@", fmt.Sprint(i)).Replace(item))
	}
	return strings.Join(items, ", ")
}

// wrapped puts a core inside the given number of pairs of an opening and a closing text.
func wrapped(count int, opening, core, closing string) string {
	return strings.Repeat(opening, count) + core + strings.Repeat(closing, count)
}

func TestAQueryIsRefusedJustBeyondEachLimit(t *testing.T) {
	for _, c := range []struct {
		sql, item string
		limit     int
	}{
		{"SELECT %s FROM e", "f#", parse.MaxColumns},
		{"SELECT count(*) FROM e GROUP BY %s", "f#", parse.MaxKeys},
		{"SELECT lag(x) OVER (PARTITION BY %s ORDER BY _time) FROM e", "f#", parse.MaxKeys},
		{"SELECT lag(x) OVER w1 FROM e WINDOW %s", "w# AS (ORDER BY _time)", parse.MaxNamedWindows},
		{"SELECT coalesce(%s) AS x FROM e", "sum(f#)", maxCalls},
		{"SELECT x FROM e, %s", "UNNEST(a#) AS u#", parse.MaxUnnests},
	} {
		if _, err := compile(fmt.Sprintf(c.sql, numberedList(c.limit, c.item))); err != nil {
			t.Errorf("%s with %d gave %v", c.sql, c.limit, err)
		}

		_, err := compile(fmt.Sprintf(c.sql, numberedList(c.limit+1, c.item)))
		if err == nil || !strings.Contains(err.Error(), fmt.Sprint("up to ", c.limit)) {
			t.Errorf("%s with one more gave %v", c.sql, err)
		}
	}
}

func TestAShortQueryThatWouldGrowVastIsRefused(t *testing.T) {
	long := "'" + strings.Repeat("x", 200) + "'"
	wideTable := "c0 AS (SELECT " + numberedList(1000, "f#") + " FROM e)"

	for _, sql := range []string{
		"SELECT " + wrapped(100, "a[", "x = ''", "].b = 1") + " FROM e",
		"SELECT " + wrapped(2, "replace(", long, ", 'x', "+long+")") + " FROM e",
		"SELECT regexp_like(s, '" + strings.Repeat("a{1,999}", 1000) + "') FROM e",
		"WITH " + wideTable + ", " + numberedList(300, "c# AS (SELECT * FROM c@)") + " SELECT * FROM c300",
		"SELECT " + numberedList(700, "lag(x) OVER (PARTITION BY f# ORDER BY _time)") + " FROM e",
		wrapped(60, "SELECT x + x AS x FROM (", "SELECT x FROM e", ")"),
		"SELECT " + wrapped(40, "if(hour(", "x", ") > 1, x AT TIME ZONE 'Asia/Tokyo', x)") + " FROM e",
		"SELECT 1 FROM e WHERE x" + strings.Repeat(" BETWEEN a AND b", 60) + " GROUP BY SESSION('1m')",
	} {
		checkRefusedBriefly(t, sql, "too complex", 500)
	}
}

func TestAChainOfHopsThatMultipliesRowsIsRefused(t *testing.T) {
	const hop = "SELECT rank() OVER (PARTITION BY HOP('1s', '10000s') ORDER BY x) AS x FROM "
	checkRefusedBriefly(t, hop+"("+hop+"e)", "longer slides", 500)
}

func TestAMessageShortensWhatItQuotes(t *testing.T) {
	checkRefusedBriefly(t, "SELECT "+strings.Repeat("f", 5000)+"(x) FROM e", "unknown function", 700)
}

func checkRefusedBriefly(t *testing.T, sql, says string, maxBytes int) {
	t.Helper()
	_, err := compile(sql)
	if err == nil || !strings.Contains(err.Error(), says) || len(err.Error()) > maxBytes {
		t.Errorf("%.60s gave %.800v", sql, err)
	}
}
