package engine_test

import (
	"strings"
	"testing"
)

// checkSessionColumns runs a session over some events, and checks each column's JSON by its SQL.
func checkSessionColumns(t *testing.T, events []string, columns map[string]string, settings ...string) {
	t.Helper()
	for sql, want := range columns {
		query := "QUERY=SELECT " + sql + " AS got FROM e GROUP BY k, SESSION('1h')"
		d := newDriver(t, seeded(1), append([]string{query}, settings...)...).feed(events...).flush()
		if len(d.results) != 1 || !strings.Contains(d.results[0], `"got":`+want+",") {
			t.Errorf("%s gives %s, want %s", sql, d.results, want)
		}
	}
}

func TestTextInAnArrayIsOrderedAsTheNumberThatItReadsAs(t *testing.T) {
	events := []string{`{"k":"a","t":1,"n":"10","id":"10"}`, `{"k":"a","t":2,"n":"9","id":"9"}`}
	checkSessionColumns(t, events, map[string]string{
		"list_sort(array_agg(n))":            `["9","10"]`,
		"list_sort(array_agg(id) || ['1a'])": `["10","1a","9"]`,
		"max([n, k])":                        `["10","a"]`,
		"count_if([n] = [9])":                `1`,
	})
}

func TestEqualArraysAndObjectsAreNotDistinct(t *testing.T) {
	events := []string{
		`{"k":"a","t":1,"p":1.50,"o":{"a":1,"b":2}}`,
		`{"k":"a","t":2,"p":1.5,"o":{"a":5,"b":0}}`,
		`{"k":"a","t":3,"p":15e-1,"o":{"b":2,"a":1}}`,
	}
	checkSessionColumns(t, events, map[string]string{
		"count(DISTINCT [p])":         `1`,
		"count(DISTINCT ([p], k))":    `1`,
		"array_agg(DISTINCT {p: p})":  `[{"p":1.50}]`,
		"list_distinct(array_agg(o))": `[{"a":1,"b":2},{"a":5,"b":0}]`,
	})
}

func TestTheLeastObjectDoesNotDependOnTheOrderOfEvents(t *testing.T) {
	events := []string{
		`{"k":"a","t":1,"o":{"b":2,"a":1}}`,
		`{"k":"a","t":1,"o":{"a":1,"b":2}}`,
		`{"k":"a","t":1,"o":{"a":5,"b":0}}`,
	}
	for range events {
		checkSessionColumns(t, events, map[string]string{"min(o)": `{"a":1,"b":2}`})
		events = append(events[1:], events[0])
	}
}

func TestATimeKeepsItsZoneInAnArrayOrAnObject(t *testing.T) {
	const tokyo = "_time AT TIME ZONE 'Asia/Tokyo'"
	checkSessionColumns(t, []string{`{"k":"a","t":1}`}, map[string]string{
		"hour(first({here: " + tokyo + ", utc: _time}).here)":        `9`,
		"hour(first({here: " + tokyo + ", utc: _time}).utc)":         `0`,
		"hour(first([NULL, " + tokyo + "] || [])[-1])":               `9`,
		"apply(array_agg({t: " + tokyo + "}), x -> hour(x.t))":       `[9]`,
		"hour(apply(collect_set(_time), x -> {t: x})[0].t)":          `0`,
		"hour(filter(list_sort(list(" + tokyo + ")), x -> true)[0])": `9`,
	}, "TIME_ZONE=Europe/Paris")
}

func TestAnArrayThatLooksLikeADateIsRankedAmongTheOthers(t *testing.T) {
	events := []string{`{"k":"a","t":1,"n":1500}`, `{"k":"a","t":2,"n":20000}`}
	checkSessionColumns(t, events, map[string]string{"max([n, 3, 1])": `[20000,3,1]`}, "TIME_ZONE=Europe/Paris")
}
