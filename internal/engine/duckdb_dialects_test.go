package engine_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/testbed"
)

// duckEvents gives the events their time in microseconds, as duckSessions and duckHops need it.
const duckEvents = "(SELECT *, t * 1000000 AS ts FROM e)"

// flinkWindow returns one of Flink's window functions, and DuckDB's rows with the window's bounds.
func (g queryGenerator) flinkWindow() dialects {
	data := g.pick("TABLE e", "(SELECT * FROM e)")
	length := 2 + g.IntN(12)
	var w dialects
	switch g.IntN(4) {
	case 0:
		offset := g.IntN(3) - 1
		w.ours = fmt.Sprintf("TUMBLE(%s, DESCRIPTOR(t), INTERVAL '%d' SECONDS, INTERVAL '%d' SECOND)", data, length, offset)
		w.duck = duckHops(duckEvents, "ts", length, length, offset)
	case 1:
		w.ours = fmt.Sprintf("HOP(DATA => %s, TIMECOL => DESCRIPTOR(t), SIZE => '%ds', SLIDE => '2s')", data, length)
		w.duck = duckHops(duckEvents, "ts", 2, length, 0)
	default:
		w.ours = fmt.Sprintf("SESSION(%s PARTITION BY k, DESCRIPTOR(t), INTERVAL '%d' SECOND)", data, length)
		w.duck = duckSessions(duckEvents, []string{"k"}, length)
	}
	w.ours = fmt.Sprintf(g.pick("TABLE(%s)", "%s AS w"), w.ours)
	w.duck = `(SELECT * EXCLUDE (ts, ws2, we2), make_timestamp(ws2) AS window_start, make_timestamp(we2) AS window_end,
		make_timestamp(we2 - 1000) AS window_time FROM ` + w.duck + ")"
	return w
}

func (g queryGenerator) flinkQuery() dialects {
	const bounds = "epoch_us(window_start) AS ws, epoch_us(window_end) AS we, epoch_us(window_time) AS wt"
	keys := g.pick("k, ", "k, ", "k, g, ", "")
	where := g.pick("", "", " WHERE k <> 'b'", " WHERE "+g.condition(), " WHERE epoch_us(window_end) % 4000000 <> 0")
	groupBy := " GROUP BY " + keys + "window_start, window_end, window_time"
	query := g.pick(
		"SELECT "+keys+bounds+", count(*) AS c, sum(n) AS total FROM ROWS"+where+groupBy,
		"SELECT "+keys+bounds+", sum(t - epoch(window_start)) AS total FROM ROWS"+where+groupBy,
		"SELECT id, "+bounds+" FROM (SELECT * FROM ROWS"+where+")",
		"SELECT id, place, "+bounds+" FROM (SELECT *, row_number() OVER (PARTITION BY "+keys+
			"window_start, window_end ORDER BY n DESC, id) AS place FROM ROWS"+where+") WHERE place <= 2")
	w := g.flinkWindow()
	return dialects{ours: strings.Replace(query, "ROWS", w.ours, 1), duck: strings.Replace(query, "ROWS", w.duck, 1)}
}

// groupWindowQuery returns sessions in the words of Spark, of ksqlDB or of Flink's group windows.
func (g queryGenerator) groupWindowQuery() dialects {
	gap := 2 + g.IntN(8)
	duck := "SELECT k, ws2 // 1000 AS ws, we2 // 1000 AS we, count(*) AS c FROM %s GROUP BY k, ws2, we2"
	const spark = "SELECT k, epoch_ms(session_window.start) AS ws, epoch_ms(session_window.end) AS we, count(*) AS c " +
		"FROM e GROUP BY k, session_window(t, %s)"
	if g.IntN(3) == 0 {
		return dialects{
			ours: fmt.Sprintf(spark, fmt.Sprintf("CASE WHEN n > 3 THEN '%d seconds' ELSE '1 second' END", gap)),
			duck: fmt.Sprintf(duck, fmt.Sprintf(`(SELECT *, max(ends) OVER (PARTITION BY k, ws2) AS we2 FROM (
				SELECT *, max(starts) OVER (PARTITION BY k ORDER BY ts) AS ws2 FROM (
				SELECT *, if(ts < max(ends) OVER (PARTITION BY k ORDER BY ts RANGE BETWEEN UNBOUNDED PRECEDING
					AND 1 PRECEDING), NULL, ts) AS starts
				FROM (SELECT *, ts + if(n > 3, %d, 1) * 1000000 AS ends FROM %s))))`, gap, duckEvents)),
		}
	}
	return dialects{
		ours: g.pick(
			fmt.Sprintf(spark, fmt.Sprintf("'%d seconds'", gap)),
			fmt.Sprintf("SELECT k, WINDOWSTART AS ws, WINDOWEND + %d000 AS we, COUNT(*) AS c FROM e "+
				"WINDOW SESSION (%[1]d SECONDS, GRACE PERIOD 3 SECONDS) GROUP BY k EMIT FINAL;", gap),
			fmt.Sprintf("SELECT k, epoch_ms(SESSION_START(t, '%ds')) AS ws, epoch_ms(SESSION_ROWTIME(t, '%[1]ds')) + 1 "+
				"AS we, count(*) AS c FROM e GROUP BY k, SESSION(t, '%[1]ds')", gap)),
		duck: fmt.Sprintf(duck, duckSessions(duckEvents, []string{"k"}, gap)),
	}
}

// numberedQuery numbers sessions as dbt's packages do, and drops columns by EXCLUDE.
func (g queryGenerator) numberedQuery() dialects {
	over := "OVER (PARTITION BY " + g.pick("k", "k, g") + " ORDER BY place"
	return inBoth(`WITH numbered AS (SELECT * EXCLUDE (` + g.pick("x", "s, x", "e.n") + `),
			row_number() OVER (PARTITION BY k ORDER BY t, id DESC) AS place FROM e),
		lagged AS (SELECT *, lag(t) ` + over + `) AS previous FROM numbered),
		marked AS (SELECT l.* EXCLUDE (previous), CASE WHEN t - previous <= 3 THEN 0 ELSE 1 END AS starts FROM lagged l)
		SELECT * EXCLUDE (` + g.pick("starts", "g, starts", "id") + `),
			sum(starts) ` + over + g.pick("", " ROWS UNBOUNDED PRECEDING") + `)::BIGINT AS visit FROM marked`)
}

func TestOtherEnginesFormsGiveWhatDuckDBGives(t *testing.T) {
	const columns = "id: 'BIGINT', t: 'BIGINT', k: 'VARCHAR', g: 'VARCHAR', n: 'BIGINT', x: 'DOUBLE', s: 'VARCHAR'"
	c := newComparison(t)
	forSeeds(t, *duckSeeds, func(t *testing.T, random *rand.Rand) {
		g := queryGenerator{Rand: random}
		lines := randomLines(random, 4)
		generators := slices.Repeat([]func() dialects{g.flinkQuery}, 8)
		var ours, duck []string
		for _, generate := range append(generators, g.groupWindowQuery, g.groupWindowQuery, g.numberedQuery) {
			query := generate()
			ours = append(ours, query.ours)
			duck = append(duck, query.duck)
		}

		for i, answer := range c.ask(t, lines, columns, duck) {
			want := finalTable(t, answer)
			settings := []string{"QUERY=" + ours[i], "WATERMARK_DELAY=4s"}
			c.begin(settings, duck[i], len(want))
			testbed.SameLines(t, finalTable(t, newDriver(t, random, settings...).feed(lines...).flush().results), want)
		}
	})
	c.checkCoverage(t, 100)
}
