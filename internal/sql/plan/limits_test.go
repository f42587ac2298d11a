package plan

import (
	"fmt"
	"strings"
	"testing"
)

// numbered joins so many copies of a text, with each one's number for # and the one before for @.
func numbered(count int, text string) string {
	var parts []string
	for i := range count {
		parts = append(parts, strings.NewReplacer("#", fmt.Sprint(i+1), "@", fmt.Sprint(i)).Replace(text))
	}
	return strings.Join(parts, ", ")
}

func TestAQueryIsRefusedJustBeyondEachLimit(t *testing.T) {
	for _, c := range []struct {
		sql, item string
		most      int
	}{
		{"SELECT %s FROM e", "f#", maxColumns},
		{"SELECT count(*) FROM e GROUP BY %s", "f#", maxKeys},
		{"SELECT lag(x) OVER (PARTITION BY %s ORDER BY _time) FROM e", "f#", maxKeys},
		{"SELECT lag(x) OVER w1 FROM e WINDOW %s", "w# AS (ORDER BY _time)", maxWindows},
		{"SELECT coalesce(%s) AS x FROM e", "sum(f#)", maxCalls},
		{"SELECT x FROM e, %s", "UNNEST(a#) AS u#", maxUnnests},
	} {
		if _, err := compile(fmt.Sprintf(c.sql, numbered(c.most, c.item))); err != nil {
			t.Errorf("%s with %d gave %v", c.sql, c.most, err)
		}
		if _, err := compile(fmt.Sprintf(c.sql, numbered(c.most+1, c.item))); err == nil || !strings.Contains(err.Error(), fmt.Sprint("up to ", c.most)) {
			t.Errorf("%s with one more gave %v", c.sql, err)
		}
	}
}

func TestAShortQueryThatWouldGrowVastIsRefusedBriefly(t *testing.T) {
	const hop = "SELECT rank() OVER (PARTITION BY HOP('1s', '10000s') ORDER BY x) AS x FROM "
	text := "'" + strings.Repeat("x", 200) + "'"
	for sql, says := range map[string]string{
		"SELECT " + strings.Repeat("a[", 100) + "x = ''" + strings.Repeat("].b = 1", 100) + " FROM e":                                   "too complex",
		"SELECT replace(replace(" + text + ", 'x', " + text + "), 'x', " + text + ") FROM e":                                            "too complex",
		"SELECT regexp_like(s, '" + strings.Repeat("a{1,999}", 1000) + "') FROM e":                                                      "too complex",
		"WITH c0 AS (SELECT " + numbered(1000, "f#") + " FROM e), " + numbered(300, "c# AS (SELECT * FROM c@)") + " SELECT * FROM c300": "too complex",
		"SELECT " + numbered(700, "lag(x) OVER (PARTITION BY f# ORDER BY _time)") + " FROM e":                                           "too complex",
		hop + "(" + hop + "e)":                               "longer slides",
		"SELECT " + strings.Repeat("f", 5000) + "(x) FROM e": "unknown function",
	} {
		if _, err := compile(sql); err == nil || !strings.Contains(err.Error(), says) || len(err.Error()) > 700 {
			t.Errorf("%.60s gave %.800v", sql, err)
		}
	}
}
