package engine_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/testbed"
)

func inspect(d *driver, key string) (lines []string) {
	for _, h := range d.state.Inspect(key) {
		lines = append(lines, fmt.Sprintf("%d %s %s", h.Stage, h.Status, strings.ReplaceAll(anID.ReplaceAllString(string(h.Object), "ID"), "1970-01-01T00:", "")))
	}
	return lines
}

func TestInspectShowsWhatAKeyHolds(t *testing.T) {
	for _, c := range []struct {
		query, key string
		want       []string
	}{
		{"SELECT count(*) * 2 AS n, close_reason() AS why FROM e GROUP BY k, SESSION('10s') HAVING n > 99", "7", []string{
			`1 closed {"_key":"7","n":4,"why":"gap","window":{"start":"00:01Z","end":"00:12Z"},"_id":ID,"_timestamp":"00:11.999999Z"}`,
			`1 open {"_key":"7","n":2,"why":null,"window":{"start":"00:30Z","end":"00:40Z"},"_id":ID,"_timestamp":"00:39.999999Z"}`,
		}},
		{"SELECT count(*) FROM e GROUP BY k, absent, 'x y' || k", ` [7, null, "x y7"]`, []string{
			`1 open {"_key":"[\"7\",null,\"x y7\"]","count":3,"_id":ID,"_timestamp":"00:30Z"}`,
		}},
		{"SELECT count(*) FROM e GROUP BY absent", "null", []string{`1 open {"_key":"null","count":4,"_id":ID,"_timestamp":"00:30Z"}`}},
		{"SELECT count(*) FROM e GROUP BY k, SESSION('1m', max_events => 9)", "7", []string{
			`1 open {"_key":"7","count":2,"window":{"start":"00:01Z","end":"01:02Z"},"_id":ID,"_timestamp":"01:01.999999Z"}`,
			`1 waiting {"_key":"7","rows":1}`,
		}},
		{"SELECT lead(t) OVER (PARTITION BY k, SESSION('1m') ORDER BY t) FROM e", "7", []string{
			`1 open {"_key":"7","rows":2,"window":{"start":"00:01Z","end":"01:02Z"}}`, `1 waiting {"_key":"7","rows":1}`,
		}},
		{"SELECT sum(n) FROM (SELECT k, count(*) AS n FROM e GROUP BY k, TUMBLE('5s')) GROUP BY k, TUMBLE('1m')", "7", []string{
			`1 open {"_key":"7","count(*)":1,"window":{"start":"00:30Z","end":"00:35Z"},"_id":ID,"_timestamp":"00:34.999999Z"}`,
			`2 open {"_key":"7","sum_n":2,"window":{"start":"00:00Z","end":"01:00Z"},"_id":ID,"_timestamp":"00:59.999999Z"}`,
		}},
		{"SELECT count(*) FROM e GROUP BY k, SESSION('10s')", "9", nil},
		{"SELECT count(*) FROM e GROUP BY k, t, SESSION('10s')", "[7]", nil},
		{"SELECT count(*) FROM e GROUP BY k, t, SESSION('10s')", "[7,", nil},
	} {
		settings := []string{"QUERY=" + c.query, "WATERMARK_DELAY=0s", "ALLOWED_LATENESS=20s"}
		d := newDriver(t, nil, settings...).feed(`{"k":7,"t":1}`, `{"k":"7","t":2}`, `{"k":8,"t":3}`, `{"k":7,"t":30}`)
		testbed.SameLines(t, inspect(d.restart(settings...), c.key), c.want)
	}
}

func TestTheOpenWindowsThatInspectShowsAreWhatAFlushGives(t *testing.T) {
	forSeeds(t, 20, func(t *testing.T, random *rand.Rand) {
		s := newScenario(random, false)
		window := []string{"SESSION('9s')", "TUMBLE('9s')", "HOP('2s', '21s')", "HOP('9s', '4s')"}[random.IntN(4)]
		settings := append(s.settings(""), "QUERY=SELECT k, sum(n), first(p) FROM e GROUP BY k, "+window)
		d := newDriver(t, nil, settings...).feed(s.lines(t)...)
		key := s.events[len(s.events)-1].Key
		var shown []string
		for _, h := range d.restart(settings...).state.Inspect(key) {
			shown = append(shown, strings.Replace(string(h.Object), `"_key":"`+key+`",`, "", 1))
		}
		d.results = nil
		testbed.SameLines(t, shown, slices.DeleteFunc(d.flush().results, func(result string) bool { return !strings.Contains(result, `"k":"`+key+`"`) }))
	})
}
