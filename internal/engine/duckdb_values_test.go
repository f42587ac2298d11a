package engine_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/big"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sessionizer/sessionizer/internal/testbed"
)

// The events here have decimals, integers beyond 64 bits, and times around changes of the clocks.
// DuckDB reads the numbers from strings, since its JSON would make doubles of them.
const (
	valueColumns = "id: 'BIGINT', t: 'BIGINT', k: 'VARCHAR', price: 'VARCHAR', rate: 'VARCHAR', big: 'VARCHAR', sent: 'TIMESTAMPTZ', wall: 'TIMESTAMP', zone: 'VARCHAR'"
	typedValues  = "(SELECT * REPLACE (price::DECIMAL(9, 2) AS price, rate::DECIMAL(5, 4) AS rate, big::HUGEINT AS big), t * 1000 AS ts FROM e)"
)

var (
	zoneNames    = []string{"Europe/Paris", "America/New_York", "Asia/Kolkata", "Asia/Kathmandu", "Australia/Sydney", "Pacific/Auckland", "UTC"}
	clockChanges = []string{"2024-03-10", "2024-03-31", "2024-04-07", "2024-10-06", "2024-10-27", "2024-11-03", "2024-12-31"}
	quotedNumber = regexp.MustCompile(`("(?:price|rate|big)":)"([^"]*)"`)
)

// valueLines are in order of t, which is in epoch milliseconds. Their numbers are in quotes.
func valueLines(t *testing.T, m queryMaker) (lines []string) {
	now := int64(1_700_000_000_000)
	for id := range 150 {
		now += 1 + m.Int64N(1+m.Int64N(3000))
		day, err := time.Parse(time.DateOnly, m.pick(clockChanges...))
		testbed.Must(t, err)
		sent := day.Add(time.Duration(m.IntN(72*60)-24*60) * time.Minute)
		wall := sent
		if hour := wall.Hour(); hour == 1 || hour == 2 {
			wall = wall.Add(2 * time.Hour) // of a time that occurs twice DuckDB takes the second, and we the first
		}
		near, _ := new(big.Int).SetString(m.pick("9223372036854775807", "-9223372036854775808", "18446744073709551615", "9007199254740992", "100000000000000000000000"), 10)
		price := m.pick(fmt.Sprintf(`"%d.%02d"`, m.IntN(60)-10, m.IntN(100)), `"19.99"`, `"0.10"`, `"0.20"`, `"2.50"`, "null")
		lines = append(lines, fmt.Sprintf(`{"id":%d,"t":%d,"k":%q,"price":%s,"rate":"0.%04d","big":"%s","sent":%q,"wall":%q,"zone":%q}`,
			id, now, m.pick("a", "b", "c"), price, 1+m.IntN(9999), near.Add(near, big.NewInt(m.Int64N(5)-2)),
			sent.Format(time.RFC3339), wall.Format(time.DateTime), m.pick(zoneNames...)))
	}
	return lines
}

// exactDecimal has at most so many products, and so fits DuckDB's 38 digits.
func (m queryMaker) exactDecimal(products int) string {
	if products == 0 {
		return m.pick("price", "price", "rate", "0.1", "19.99", "(id % 7)", "1.005")
	}
	a := m.exactDecimal(products - 1)
	b := m.exactDecimal(0)
	places := m.IntN(4)
	wide := "CAST(" + a + " AS DECIMAL(28, 10))" // DuckDB would stay in 18 digits, and overflow
	return m.pick("("+a+" + "+b+")", "("+a+" - "+b+")", "("+wide+" * "+b+")", "("+a+" % 0.7)", "abs("+a+")", "floor("+wide+")", "ceil("+wide+")",
		fmt.Sprintf("round(%s, %d)", a, places), fmt.Sprintf("trunc(%s, %d)", wide, places), fmt.Sprintf("CAST(%s AS DECIMAL(20, %d))", a, places),
		"greatest("+a+", "+b+")", "coalesce("+a+", 0.3)")
}

func (m queryMaker) largeInteger() string {
	return m.pick("big", "big", "(big + id)", "(big - 1)", "(big * 1000003)", "(big % 1000)", "(big % 9223372036854775807)", "(-big)", "abs(big)",
		"least(big, 9223372036854775808)")
}

func (m queryMaker) exactNumber() string {
	if m.IntN(3) == 0 {
		return m.largeInteger()
	}
	return m.exactDecimal(m.IntN(3))
}

func (m queryMaker) exactCondition() string {
	return m.pick(m.exactDecimal(1)+m.pick(" = ", " >= ", " < ")+m.exactDecimal(1), "price + 0.20 = 0.30", "price IN (0.1, 19.990, 2.5)",
		m.largeInteger()+m.pick(" = ", " > ")+m.pick("9223372036854775808", "18446744073709551615", "9007199254740993"),
		"big IN (9223372036854775808, 18446744073709551616, 100000000000000000000001)", "big % 2 = 0")
}

// zoned returns something of a time in a zone.
func (m queryMaker) zoned() twinCall {
	zone := m.pick("zone", "'"+m.pick(zoneNames...)+"'")
	unit := m.pick("day", "week", "month", "year")
	part := m.pick("hour", "minute", "day", "dayofweek", "week", "year")
	local := "(sent AT TIME ZONE " + zone + ")"
	choices := []twinCall{
		{"date_trunc('" + unit + "', sent, " + zone + ")::date", "date_trunc('" + unit + "', " + local + ")::date"},
		{"epoch_us(date_trunc('" + unit + "', sent, " + zone + "))", "epoch_us(date_trunc('" + unit + "', " + local + ") AT TIME ZONE " + zone + ")"},
		{part + "(sent, " + zone + ")", part + local},
		{part + local, part + local},
		{local + "::date", local + "::date"},
		{"strftime(sent, '%Y-%m-%d %H:%M', " + zone + ")", "strftime(" + local + ", '%Y-%m-%d %H:%M')"},
		{"epoch_us(wall AT TIME ZONE " + zone + ")", "epoch_us(wall AT TIME ZONE " + zone + ")"},
		{"epoch_us(strptime(wall, '%Y-%m-%d %H:%M:%S', " + zone + "))", "epoch_us(wall AT TIME ZONE " + zone + ")"},
		{"epoch_us(wall)", "epoch_us(wall AT TIME ZONE 'Europe/Paris')"},
		{"wall < sent", "(wall AT TIME ZONE 'Europe/Paris') < sent"},
		{"date_diff('day', sent, '2025-01-01T12:00:00Z', " + zone + ")", "date_diff('day', " + local + ", TIMESTAMPTZ '2025-01-01T12:00:00Z' AT TIME ZONE " + zone + ")"},
	}
	return choices[m.IntN(len(choices))]
}

// valueQuery computes a, b and c for each event, each session, each frame, or in a second stage.
func (m queryMaker) valueQuery() twinQuery {
	number := m.exactNumber()
	condition := m.exactCondition()
	zoned := m.zoned()
	gap := 2 + m.IntN(6)
	aggregate := m.pick("sum", "sum", "min", "max") + "(" + number + ")"
	sessions := sessionRows(typedValues, []string{"k"}, gap*1_000_000)
	bySession := fmt.Sprintf(" FROM e GROUP BY k, SESSION('%ds')", gap)
	var q twinQuery
	switch m.IntN(4) {
	case 0:
		q.ours = fmt.Sprintf("SELECT id, %s AS a, %s AS b, %s AS c FROM e", number, condition, zoned.ours)
		q.duck = fmt.Sprintf("SELECT id, %s AS a, %s AS b, %s AS c FROM %s", number, condition, zoned.duck, typedValues)
	case 1:
		list := "SELECT min(id) AS id, " + aggregate + " AS a, count(DISTINCT " + number + ") FILTER (WHERE " + condition + ") AS b, max("
		q.ours = list + zoned.ours + ") AS c" + bySession
		q.duck = list + zoned.duck + ") AS c FROM " + sessions + " GROUP BY k, visit"
	case 2:
		list := fmt.Sprintf("SELECT id, %s OVER (w ROWS %d PRECEDING) AS a, rank() OVER (PARTITION BY k, {day} ORDER BY %s + id %% 2) AS b, ", aggregate, m.IntN(9), number)
		const window = " WINDOW w AS (PARTITION BY k, {day} ORDER BY t)"
		q.ours = strings.ReplaceAll(list+"t - lag(t) OVER w > INTERVAL '2' SECOND AS c FROM e"+window, "{day}", "TUMBLE('1d')")
		q.duck = strings.ReplaceAll(list+"t - lag(t) OVER w > 2000 AS c FROM "+typedValues+window, "{day}", "t // 86400000")
	default:
		const outer = "SELECT odd AS id, sum(a) AS a, max(a) AS b, count(*) FILTER (WHERE long) AS c FROM (SELECT count(*) % 2 AS odd, "
		q.ours = outer + aggregate + " AS a, max(t) - min(t) >= INTERVAL '3' SECOND AS long" + bySession + ") GROUP BY odd, TUMBLE('1d')"
		q.duck = outer + aggregate + " AS a, max(t) - min(t) >= 3000 AS long FROM " + sessions + " GROUP BY k, visit) GROUP BY odd"
	}
	q.duck = "SELECT COLUMNS(*)::VARCHAR FROM (" + q.duck + ")"
	return q
}

// exactTable returns results as sorted rows of text, in which numbers are equal only if their values are.
func exactTable(t *testing.T, results []string) (rows []string) {
	for _, result := range results {
		var members map[string]json.RawMessage
		testbed.Must(t, json.Unmarshal([]byte(result), &members))
		var row []string
		for _, name := range slices.Sorted(maps.Keys(members)) {
			text := strings.Trim(string(members[name]), `"`)
			if number, ok := new(big.Rat).SetString(text); ok {
				text = number.RatString()
			}
			if name[0] != '_' && name != "window" {
				row = append(row, name+"="+text)
			}
		}
		rows = append(rows, strings.Join(row, " "))
	}
	return slices.Sorted(slices.Values(rows))
}

func TestDecimalsLargeIntegersAndZonesGiveWhatDuckDBGives(t *testing.T) {
	duckdb := findDuckDB(t)
	rowsInAll := 0
	inHand := ""
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(inHand)
		}
	})
	forSeeds(t, *duckSeeds, func(t *testing.T, random *rand.Rand) {
		m := queryMaker{Rand: random}
		quoted := valueLines(t, m)
		queries := make([]twinQuery, 25)
		for i := range queries {
			queries[i] = m.valueQuery()
		}
		lines := strings.Split(quotedNumber.ReplaceAllString(strings.Join(quoted, "\n"), "$1$2"), "\n")
		for i, answer := range askDuckDB(t, duckdb, quoted, valueColumns, queries) {
			want := exactTable(t, answer)
			settings := []string{"QUERY=" + queries[i].ours, "TIME_ZONE=Europe/Paris"}
			rowsInAll = rowsInAll + len(want)
			inHand = fmt.Sprintf("%s\n\nDuckDB: %s", settings, queries[i].duck)
			pieces := newDriver(t, random, settings...).feed(lines...).flush()
			testbed.SameLines(t, exactTable(t, pieces.results), want)
			testbed.SameLines(t, slices.Concat(pieces.rejected, pieces.warned), nil)
			if len(pieces.job.Plan.Stages) > 1 {
				testbed.SameLines(t, exactTable(t, runInTiers(t, random, lines, settings...).results), want)
			}
		}
	})
	if rowsInAll < 1000*int(*duckSeeds) {
		t.Errorf("the queries gave only %d rows", rowsInAll)
	}
}
