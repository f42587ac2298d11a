package engine_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/testbed"
)

// inspect describes what is held for a key, with ID for ids and only the minutes and seconds of times.
func (d *driver) inspect(key string) []string {
	var lines []string
	for _, held := range d.state().Inspect(key) {
		object := idPattern.ReplaceAllString(string(held.Object), "ID")
		object = strings.ReplaceAll(object, "1970-01-01T00:", "")
		lines = append(lines, fmt.Sprintf("%d %s %s", held.Stage, held.Status, object))
	}
	return lines
}

func TestInspectShowsWhatAKeyHolds(t *testing.T) {
	for _, c := range []struct {
		query, key string
		want       []string
	}{
		{
			query: "SELECT count(*) * 2 AS n, close_reason() AS why FROM e GROUP BY k, SESSION('10s') HAVING n > 99",
			key:   "7",
			want: []string{
				`1 closed {"_key":"7","n":4,"why":"gap",` +
					`"window":{"start":"00:01Z","end":"00:12Z"},"_id":ID,"_timestamp":"00:11.999999Z"}`,
				`1 open {"_key":"7","n":2,"why":null,` +
					`"window":{"start":"00:30Z","end":"00:40Z"},"_id":ID,"_timestamp":"00:39.999999Z"}`,
			},
		},
		{
			query: "SELECT count(*) FROM e GROUP BY k, absent, 'x y' || k",
			key:   ` [7, null, "x y7"]`,
			want:  []string{`1 open {"_key":"[\"7\",null,\"x y7\"]","count":3,"_id":ID,"_timestamp":"00:30Z"}`},
		},
		{
			query: "SELECT count(*) FROM e GROUP BY absent",
			key:   "null",
			want:  []string{`1 open {"_key":"null","count":4,"_id":ID,"_timestamp":"00:30Z"}`},
		},
		{
			query: "SELECT count(*) FROM e GROUP BY k, SESSION('1m', max_events => 9)",
			key:   "7",
			want: []string{
				`1 open {"_key":"7","count":3,` +
					`"window":{"start":"00:01Z","end":"01:30Z"},"_id":ID,"_timestamp":"01:29.999999Z"}`,
				`1 waiting {"_key":"7","rows":3}`,
			},
		},
		{
			query: "SELECT lead(t) OVER (PARTITION BY k, SESSION('1m') ORDER BY t) FROM e",
			key:   "7",
			want: []string{
				`1 open {"_key":"7","rows":2,"window":{"start":"00:01Z","end":"01:02Z"}}`,
				`1 waiting {"_key":"7","rows":1}`,
			},
		},
		{
			query: `SELECT sum(n) FROM (SELECT k, count(*) AS n FROM e GROUP BY k, TUMBLE('5s'))
				GROUP BY k, TUMBLE('1m')`,
			key: "7",
			want: []string{
				`1 open {"_key":"7","count(*)":1,` +
					`"window":{"start":"00:30Z","end":"00:35Z"},"_id":ID,"_timestamp":"00:34.999999Z"}`,
				`2 open {"_key":"7","sum_n":2,` +
					`"window":{"start":"00:00Z","end":"01:00Z"},"_id":ID,"_timestamp":"00:59.999999Z"}`,
			},
		},
		{query: "SELECT count(*) FROM e GROUP BY k, SESSION('10s')", key: "9"},
		{query: "SELECT count(*) FROM e GROUP BY k, t, SESSION('10s')", key: "[7]"},
		{query: "SELECT count(*) FROM e GROUP BY k, t, SESSION('10s')", key: "[7,"},
	} {
		settings := []string{"QUERY=" + c.query, "WATERMARK_DELAY=0s", "ALLOWED_LATENESS=20s"}
		d := newDriver(t, nil, settings...).feed(`{"k":7,"t":1}`, `{"k":"7","t":2}`, `{"k":8,"t":3}`, `{"k":7,"t":30}`)
		testbed.SameLines(t, d.restart(settings...).inspect(c.key), c.want)
	}
}

func TestTheOpenWindowsThatInspectShowsAreWhatAFlushGives(t *testing.T) {
	forSeeds(t, 20, func(t *testing.T, random *rand.Rand) {
		s := newScenario(random, beyondDelay)
		window := pick(random, "SESSION('9s')", "TUMBLE('9s')", "HOP('2s', '21s')", "HOP('9s', '4s')")
		settings := with(s.timeSettings(), "QUERY=SELECT k, sum(n), first(p) FROM e GROUP BY k, "+window)
		d := newDriver(t, nil, settings...).feed(s.lines(t)...).restart(settings...)

		key := s.events[len(s.events)-1].Key
		var shown []string
		for _, held := range d.state().Inspect(key) {
			shown = append(shown, strings.Replace(string(held.Object), `"_key":"`+key+`",`, "", 1))
		}

		d.results = nil
		flushed := slices.DeleteFunc(d.flush().results, func(result string) bool {
			return !strings.Contains(result, `"k":"`+key+`"`)
		})
		testbed.SameLines(t, shown, flushed)
	})
}
