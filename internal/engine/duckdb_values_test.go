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
	valueColumns = "id: 'BIGINT', t: 'BIGINT', k: 'VARCHAR', price: 'VARCHAR', rate: 'VARCHAR', big: 'VARCHAR', " +
		"sent: 'TIMESTAMPTZ', wall: 'TIMESTAMP', zone: 'VARCHAR'"
	typedValues = `(SELECT * REPLACE (price::DECIMAL(9, 2) AS price, rate::DECIMAL(5, 4) AS rate, big::HUGEINT AS big),
		t * 1000 AS ts FROM e)`
)

var (
	zoneNames = []string{
		"Europe/Paris", "America/New_York", "Asia/Kolkata", "Asia/Kathmandu", "Australia/Sydney", "Pacific/Auckland", "UTC",
	}
	clockChanges = []string{
		"2024-03-10", "2024-03-31", "2024-04-07", "2024-10-06", "2024-10-27", "2024-11-03", "2024-12-31",
	}
	integerLimits = []string{
		"9223372036854775807", "-9223372036854775808", "18446744073709551615", "9007199254740992",
		"100000000000000000000000",
	}
	quotedNumber = regexp.MustCompile(`("(?:price|rate|big)":)"([^"]*)"`)
)

// valueLines returns events in order of t, which is in epoch milliseconds. Their numbers are in quotes.
func (g queryGenerator) valueLines(t *testing.T) []string {
	now := int64(1_700_000_000_000)
	return manyLines(150, func(id int) string {
		now += 1 + g.Int64N(1+g.Int64N(3000))
		day, err := time.Parse(time.DateOnly, g.pick(clockChanges...))
		testbed.Must(t, err)
		sent := day.Add(time.Duration(g.IntN(72*60)-24*60) * time.Minute)
		wall := sent
		if hour := wall.Hour(); hour == 1 || hour == 2 {
			wall = wall.Add(2 * time.Hour) // of a time that occurs twice DuckDB takes the second, and we the first
		}

		large, _ := new(big.Int).SetString(g.pick(integerLimits...), 10)
		anyPrice := fmt.Sprintf(`"%d.%02d"`, g.IntN(60)-10, g.IntN(100))
		price := g.pick(anyPrice, `"19.99"`, `"0.10"`, `"0.20"`, `"2.50"`, "null")
		key := g.pick("a", "b", "c")
		rate := 1 + g.IntN(9999)
		large.Add(large, big.NewInt(g.Int64N(5)-2))
		return fmt.Sprintf(`{"id":%d,"t":%d,"k":%q,"price":%s,"rate":"0.%04d","big":"%s","sent":%q,"wall":%q,"zone":%q}`,
			id, now, key, price, rate, large, sent.Format(time.RFC3339), wall.Format(time.DateTime), g.pick(zoneNames...))
	})
}

// exactDecimal returns an expression with at most the given products, which therefore fits DuckDB's 38 digits.
func (g queryGenerator) exactDecimal(products int) string {
	if products == 0 {
		return g.pick("price", "price", "rate", "0.1", "19.99", "(id % 7)", "1.005")
	}
	a := g.exactDecimal(products - 1)
	b := g.exactDecimal(0)
	places := g.IntN(4)
	wide := "CAST(" + a + " AS DECIMAL(28, 10))" // DuckDB would stay in 18 digits, and overflow
	return g.pick(
		"("+a+" + "+b+")",
		"("+a+" - "+b+")",
		"("+wide+" * "+b+")",
		"("+a+" % 0.7)",
		"abs("+a+")",
		"floor("+wide+")",
		"ceil("+wide+")",
		fmt.Sprintf("round(%s, %d)", a, places),
		fmt.Sprintf("trunc(%s, %d)", wide, places),
		fmt.Sprintf("CAST(%s AS DECIMAL(20, %d))", a, places),
		"greatest("+a+", "+b+")",
		"coalesce("+a+", 0.3)",
	)
}

func (g queryGenerator) largeInteger() string {
	return g.pick("big", "big", "(big + id)", "(big - 1)", "(big * 1000003)", "(big % 1000)",
		"(big % 9223372036854775807)", "(-big)", "abs(big)", "least(big, 9223372036854775808)")
}

func (g queryGenerator) exactNumber() string {
	if g.IntN(3) == 0 {
		return g.largeInteger()
	}
	return g.exactDecimal(g.IntN(3))
}

func (g queryGenerator) exactCondition() string {
	return g.pick(
		g.exactDecimal(1)+g.pick(" = ", " >= ", " < ")+g.exactDecimal(1),
		"price + 0.20 = 0.30",
		"price IN (0.1, 19.990, 2.5)",
		g.largeInteger()+g.pick(" = ", " > ")+g.pick("9223372036854775808", "18446744073709551615", "9007199254740993"),
		"big IN (9223372036854775808, 18446744073709551616, 100000000000000000000001)",
		"big % 2 = 0",
	)
}

// zonedExpressions compute something of a time in a zone. {local} is the time sent, on the clocks of {zone}.
var zonedExpressions = []dialects{
	{"date_trunc({unit}, sent, {zone})::date", "date_trunc({unit}, {local})::date"},
	{"epoch_us(date_trunc({unit}, sent, {zone}))", "epoch_us(date_trunc({unit}, {local}) AT TIME ZONE {zone})"},
	{"{part}(sent, {zone})", "{part}{local}"},
	inBoth("{part}{local}"),
	inBoth("{local}::date"),
	{"strftime(sent, '%Y-%m-%d %H:%M', {zone})", "strftime({local}, '%Y-%m-%d %H:%M')"},
	inBoth("epoch_us(wall AT TIME ZONE {zone})"),
	{"epoch_us(strptime(wall, '%Y-%m-%d %H:%M:%S', {zone}))", "epoch_us(wall AT TIME ZONE {zone})"},
	{"epoch_us(wall)", "epoch_us(wall AT TIME ZONE 'Europe/Paris')"},
	{"wall < sent", "(wall AT TIME ZONE 'Europe/Paris') < sent"},
	{
		"date_diff('day', sent, '2025-01-01T12:00:00Z', {zone})",
		"date_diff('day', {local}, TIMESTAMPTZ '2025-01-01T12:00:00Z' AT TIME ZONE {zone})",
	},
}

func (g queryGenerator) zoned() dialects {
	zone := g.pick("zone", "'"+g.pick(zoneNames...)+"'")
	fill := strings.NewReplacer(
		"{zone}", zone,
		"{unit}", g.pick("'day'", "'week'", "'month'", "'year'"),
		"{part}", g.pick("hour", "minute", "day", "dayofweek", "week", "year"),
		"{local}", "(sent AT TIME ZONE "+zone+")",
	)
	chosen := pick(g.Rand, zonedExpressions...)
	return dialects{ours: fill.Replace(chosen.ours), duck: fill.Replace(chosen.duck)}
}

// valueQuery computes a, b and c for each event, each session, each frame, or in a second stage.
func (g queryGenerator) valueQuery() dialects {
	number := g.exactNumber()
	condition := g.exactCondition()
	zoned := g.zoned()
	gap := 2 + g.IntN(6)
	aggregate := g.pick("sum", "sum", "min", "max") + "(" + number + ")"
	bySession := dialects{
		ours: fmt.Sprintf(" FROM e GROUP BY k, SESSION('%ds')", gap),
		duck: " FROM " + duckSessions(typedValues, []string{"k"}, gap) + " GROUP BY k, visit",
	}

	var q dialects
	switch g.IntN(4) {
	case 0:
		list := fmt.Sprintf("SELECT id, %s AS a, %s AS b, ", number, condition)
		q.ours = list + zoned.ours + " AS c FROM e"
		q.duck = list + zoned.duck + " AS c FROM " + typedValues
	case 1:
		list := fmt.Sprintf("SELECT min(id) AS id, %s AS a, count(DISTINCT %s) FILTER (WHERE %s) AS b, ",
			aggregate, number, condition)
		q.ours = list + "max(" + zoned.ours + ") AS c" + bySession.ours
		q.duck = list + "max(" + zoned.duck + ") AS c" + bySession.duck
	case 2:
		template := fmt.Sprintf(`SELECT id, %s OVER (w ROWS %d PRECEDING) AS a,
			rank() OVER (PARTITION BY k, {day} ORDER BY %s + id %% 2) AS b, t - lag(t) OVER w > {2s} AS c
			FROM {events} WINDOW w AS (PARTITION BY k, {day} ORDER BY t)`, aggregate, g.IntN(9), number)
		q.ours = strings.NewReplacer("{day}", "TUMBLE('1d')", "{2s}", "INTERVAL '2' SECOND", "{events}", "e").
			Replace(template)
		q.duck = strings.NewReplacer("{day}", "t // 86400000", "{2s}", "2000", "{events}", typedValues).
			Replace(template)
	default:
		start := "SELECT odd AS id, sum(a) AS a, max(a) AS b, count(*) FILTER (WHERE long) AS c FROM (" +
			"SELECT count(*) % 2 AS odd, " + aggregate + " AS a, max(t) - min(t) >= "
		q.ours = start + "INTERVAL '3' SECOND AS long" + bySession.ours + ") GROUP BY odd, TUMBLE('1d')"
		q.duck = start + "3000 AS long" + bySession.duck + ") GROUP BY odd"
	}
	q.duck = "SELECT COLUMNS(*)::VARCHAR FROM (" + q.duck + ")"
	return q
}

// exactTable returns results as sorted rows of text, in which numbers are equal only if their values are.
func exactTable(t *testing.T, results []string) []string {
	var rows []string
	for _, members := range parseResults[map[string]json.RawMessage](t, results) {
		var row []string
		for _, name := range slices.Sorted(maps.Keys(members)) {
			if isStampMember(name) {
				continue
			}
			text := strings.Trim(string(members[name]), `"`)
			if number, ok := new(big.Rat).SetString(text); ok {
				text = number.RatString()
			}
			row = append(row, name+"="+text)
		}
		rows = append(rows, strings.Join(row, " "))
	}
	return sorted(rows)
}

func TestDecimalsLargeIntegersAndZonesGiveWhatDuckDBGives(t *testing.T) {
	c := newComparison(t)
	forSeeds(t, *duckSeeds, func(t *testing.T, random *rand.Rand) {
		g := queryGenerator{Rand: random}
		quoted := g.valueLines(t)
		lines := manyLines(len(quoted), func(i int) string { return quotedNumber.ReplaceAllString(quoted[i], "$1$2") })
		var ourQueries, duckQueries []string
		for range queriesPerSeed {
			query := g.valueQuery()
			ourQueries = append(ourQueries, query.ours)
			duckQueries = append(duckQueries, query.duck)
		}

		for i, answer := range c.ask(t, quoted, valueColumns, duckQueries) {
			want := exactTable(t, answer)
			settings := []string{"QUERY=" + ourQueries[i], "TIME_ZONE=Europe/Paris"}
			c.begin(settings, duckQueries[i], len(want))
			checkTable(t, random, lines, settings, want, exactTable)
		}
	})
	c.checkCoverage(t, 1000)
}
