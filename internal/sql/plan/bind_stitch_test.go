package plan

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/sql/parse"
)

const stitched = " FROM STITCH(e, device => d, user => u) "

func TestAStitchedPlanIsExplained(t *testing.T) {
	plan, err := Compile(Request{
		Query: parse.Text{SQL: `SELECT person, first(url) AS entry
			FROM STITCH(e, device => d, user => u, remember => '7d', reset_when => type = 'logout')
			WHERE type = 'view' AND person_user IS NOT NULL GROUP BY person, SESSION(ts, '30m')`},
		DedupBy:    parse.Text{SQL: "id"},
		ForgetWhen: parse.Text{SQL: "type = 'forget'"},
	})
	if err != nil {
		t.Fatal(err)
	}

	const want = `Input
  fields      d, u, type, ts, url, id
  event time  ts
Stage 1
  key         d, or u if an event has no device
  dedup by    id
  stitch      lookback => 30m, remember => 7d, reset_when => type = 'logout'
  passes on   type = 'view'; any other event still links
  carries     url
  holds       an anonymous event for up to 30m, and a device's last user for 7d
  having      person_user IS NOT NULL
Exchange
  by key      person
Stage 2
  key         person
  window      SessionWindow(30m)
  aggregate   first(url) AS entry
Erasure
  when        type = 'forget'
  erases      the request's user, also from each device that remembers them; or its device, if it has no user
  stage 2     loses the key
Output columns
`
	if got := plan.String(); !strings.HasPrefix(got, want) || len(plan.Warnings) > 0 {
		t.Errorf("got %q, and\n%s", plan.Warnings, got)
	}
}

func TestOnlyAFilterInsideStitchHidesAnEventFromIt(t *testing.T) {
	plan := mustCompileQuery(t, `WITH known AS (SELECT * FROM STITCH((SELECT * FROM e WHERE NOT bot),
		device => d, user => u) WHERE a) SELECT x FROM known JOIN 't.csv' ON t.k = k WHERE person = b OR c`)
	stage := &plan.Stages[0]

	got := fmt.Sprintln(plan.Filter, stage.Values[KeepValue], stage.Having, stage.Values[FirstCarriedValue:])
	const want = "NOT(bot) IS TRUE((a AND MATCHED(BY k)(k))) ((person@1 = b) OR c) [b c x]\n"
	if got != want {
		t.Errorf("got  %swant %s", got, want)
	}
}

func TestTheColumnsOfStitchAreNumbered(t *testing.T) {
	plan := mustCompileQuery(t, "SELECT *, e.person AS who, _time AS at, u"+stitched)
	stage := plan.Last()

	var got []int
	for _, column := range plan.Output.Columns {
		got = append(got, column.Input)
	}
	carried := FirstValueColumn + FirstCarriedValue
	want := []int{carried, stage.PersonColumn(), stage.PersonUserColumn(), stage.PersonColumn(), TimeColumn, carried + 1}
	if !slices.Equal(got, want) || plan.Output.Key.Input != stage.PersonColumn() || stage.Columns() != carried+4 {
		t.Errorf("got %v, want %v, in\n%v", got, want, plan)
	}
}

func TestAnUnnestAfterStitchKeepsEmptyArraysAndResetsOnce(t *testing.T) {
	plan := mustCompileQuery(t, `SELECT y FROM STITCH(e, device => d, user => u, reset_when => out),
		UNNEST(a) AS x LEFT JOIN UNNEST(x.b) AS y ON TRUE`)
	values := plan.Stages[0].Values

	got := fmt.Sprintln(plan.Unnests[0].KeepsEmpty, values[ResetValue], values[KeepValue])
	const want = "true IS TRUE(((out AND last of a[]) AND last of a[].b[])) IS TRUE((array_length(a) > 0))\n"
	if got != want {
		t.Errorf("got  %swant %s", got, want)
	}
	if last := plan.Unnests[1].IsLast; last.Input != plan.Inputs-1 {
		t.Errorf("%v is input %d of %d", last, last.Input, plan.Inputs)
	}
}

func TestASettingReadsTheEventAndNotItsPerson(t *testing.T) {
	for setting, want := range map[string]string{`"person"`: "person", "person.id": "person.id", "(person)": ""} {
		plan, err := Compile(Request{Query: parse.Text{SQL: "SELECT x" + stitched}, DedupBy: parse.Text{SQL: setting}})
		if want == "" && !strings.Contains(fmt.Sprint(err), "read before STITCH") {
			t.Errorf("%s gave %v", setting, err)
		}
		if want != "" && (err != nil || plan.Stages[0].EventIDText() != want) {
			t.Errorf("%s gave %v, %v", setting, plan, err)
		}
	}
}

func TestALaterStageFindsAnErasedPerson(t *testing.T) {
	// Each case has the key that decides for a user and for a device. "row" is a carried value, and "" is nothing.
	for query, want := range map[string][2]string{
		"count(*)" + stitched + "GROUP BY c, person, TUMBLE('1h')":        {"person@1", "person@1"},
		"count(*)" + stitched + "GROUP BY u, person_user, TUMBLE('1h')":   {"person_user@1", ""},
		"count(*)" + stitched + "GROUP BY u, d, TUMBLE('1h')":             {"u", "d"},
		"count(*)" + stitched + "GROUP BY d, person, TUMBLE('1h')":        {"person@1", "person@1"},
		"count(DISTINCT person)" + stitched + "GROUP BY c, TUMBLE('1h')":  {"", ""},
		"person, count(*) OVER (PARTITION BY d, TUMBLE('1h'))" + stitched: {"row", "d"},
	} {
		plan := mustCompileQuery(t, "SELECT "+query)
		places := plan.SubjectPlaces(1)

		var got [2]string
		for i, part := range []int{UserPart, DevicePart} {
			switch deciding := places.Deciding([]int{PersonPart, part})[0]; {
			case places.InKeys[deciding] >= 0:
				got[i] = plan.Stages[1].Keys[places.InKeys[deciding]].String()
			case places.InValues[deciding] >= 0:
				got[i] = "row"
			}
		}
		if got != want {
			t.Errorf("%s gave %q, want %q", query, got, want)
		}
	}
}

func TestAStageThatKeepsAnErasedPersonIsWarnedOf(t *testing.T) {
	plan, err := Compile(Request{
		Query:      parse.Text{SQL: "SELECT count(DISTINCT person)" + stitched + "GROUP BY c, TUMBLE('1h')"},
		ForgetWhen: parse.Text{SQL: "forget"},
	})
	if err != nil || !strings.Contains(fmt.Sprint(plan.Warnings), "stage 2 keeps what it has computed from person@1") {
		t.Errorf("got %v, %v", plan, err)
	}
}

func TestWhichChangesOfAStitchedQueryKeepItsState(t *testing.T) {
	const (
		visits  = "GROUP BY person, SESSION('30m')"
		counted = "SELECT count(*), min(a)"
	)
	stored := mustCompileQuery(t, counted+stitched+visits).Identity()
	with := func(arguments string) string { return counted + " FROM STITCH(e, " + arguments + ") " + visits }

	for query, want := range map[string]string{
		with("user => u, device => d, lookback => '1800s', remember => INTERVAL '30' DAY"): "fits",
		counted + stitched + "WHERE type = 'view' " + visits:                               "fits",
		counted + stitched + "WHERE person_user IS NOT NULL " + visits:                     "fits",

		with("device => d, user => u, lookback => '0s'"):                         "stitch",
		with("device => d, user => u, remember => '1d'"):                         "stitch",
		with("device => d, user => u, reset_when => out"):                        "stitch",
		counted + ", max(b)" + stitched + visits:                                 "aggregates",
		counted + ", max(person || b)" + stitched + visits:                       "aggregates",
		"SELECT count(*)" + stitched + visits:                                    "aggregates",
		counted + stitched + "GROUP BY person, SESSION('30m', end_when => done)": "sessions",

		with("device => c, user => u"):                         "refused",
		with("device => d, user => v"):                         "refused",
		counted + stitched + "WHERE person_user = b " + visits: "refused",
		counted + " FROM e " + visits:                          "refused",
	} {
		d := mustCompileQuery(t, query).Compare(stored)
		outcomes := map[string]bool{
			"fits":       d.Text == "",
			"stitch":     d.Stitch,
			"aggregates": d.Aggregates,
			"sessions":   d.Sessions,
			"refused":    !d.Migratable,
		}
		for outcome, holds := range outcomes {
			if holds != (outcome == want) {
				t.Errorf("%s gave %+v, want %s", query, d, want)
			}
		}
	}
}

func TestANewOutputColumnKeepsTheDevicesMemoryOnceAccepted(t *testing.T) {
	narrow := mustCompileQuery(t, "SELECT person, a"+stitched)
	wide := mustCompileQuery(t, "SELECT person, a, b"+stitched)

	if d := wide.Compare(narrow.Identity()); !d.Aggregates || !strings.Contains(d.Text, "carrying b. A new column") {
		t.Errorf("a new column gave %+v", d)
	}
	filtered := mustCompileQuery(t, "SELECT person, a, b"+stitched+"WHERE person_user = b")
	if d := filtered.Compare(narrow.Identity()); d.Migratable || d.Aggregates {
		t.Errorf("a new field in a condition on the person gave %+v", d)
	}
	const fewer = "the state has STITCH carrying b"
	if d := narrow.Compare(wide.Identity()); !d.Migratable || d.Aggregates || d.Text != fewer {
		t.Errorf("a column less gave %+v", d)
	}
}

func TestStitchHidesNoNameThatItNeedNot(t *testing.T) {
	for query, want := range map[string]string{
		"SELECT person.mail" + stitched:                                                       "[person.mail]",
		"SELECT s.person.mail FROM (SELECT *" + stitched + ") AS s":                           "[person.mail]",
		"WITH w AS (SELECT * FROM e) SELECT s.a FROM STITCH(w, device => w.d, user => w.u) s": "[a]",
	} {
		stage := mustCompileQuery(t, query).Last()
		if fmt.Sprint(stage.Values[FirstCarriedValue:]) != want || stage.Values[UserValue].String() != "ID(u)" {
			t.Errorf("%s gave %v", query, stage.Values)
		}
	}
}
