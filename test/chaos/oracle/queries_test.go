package oracle

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
)

// visit is an event for a test. Its id is its place among the test's events, from 1.
type visit struct{ user, millis, cents int64 }

// Under rules, these amounts trigger nothing, end a session, start one, shorten the gap, and name two campaigns.
const (
	nothing   = 1002
	logout    = 1
	login     = 9301
	shortGap  = 1001
	campaignA = 1010
	campaignB = 1020
)

// inputOf puts some events in one partition.
func inputOf(t *testing.T, spec Spec, visits ...visit) *Input {
	t.Helper()
	in := NewInput(spec)
	for i, v := range visits {
		if err := in.Add(Position{Offset: int64(i)}, nil, v.record(i+1)); err != nil {
			t.Fatal(err)
		}
	}
	return in
}

func (v visit) record(id int) []byte {
	return fmt.Appendf(nil, `{"user":%d,"ts":%d,"id":%d,"cents":%d}`, v.user, Epoch.UnixMilli()+v.millis, id, v.cents)
}

// span returns a window's member of a result, from two numbers of seconds in the first minute.
func span(start, end string) string {
	return fmt.Sprintf(`"window":{"start":"2025-01-01T00:00:%sZ","end":"2025-01-01T00:00:%sZ"}`, start, end)
}

func TestRulesCutSessions(t *testing.T) {
	at := func(millis, cents int64) visit { return visit{millis: millis, cents: cents} }
	for want, visits := range map[string][]visit{
		"1 to 4s by gap; 1 to 8s by gap":           {at(0, nothing), at(4000, nothing)},
		"1 to 3s by gap; 1 to 7s by gap":           {at(0, shortGap), at(3000, nothing)},
		"2 to 3.5s by gap":                         {at(0, nothing), at(500, shortGap)},
		"2 to 7s by gap":                           {at(0, nothing), at(3000, nothing)},
		"2 to 7s by max_duration; 1 to 11s by gap": {at(0, nothing), at(3500, nothing), at(7000, nothing)},
		"4 to 3.001ms by max_events":               {at(0, nothing), at(1, nothing), at(2, nothing), at(3, logout)},
		"1 to 1µs by end_when; 1 to 4s by gap":     {at(0, logout), at(0, nothing)},
		"1 to 1s by start_when; 1 to 5s by gap":    {at(0, login), at(1000, login)},
		"1 to 0s by start_when; 1 to 4s by gap":    {at(0, nothing), at(0, login)},
		"1 to 1s by split_on; 1 to 5s by gap":      {at(0, nothing), at(1000, campaignA)},
		"3 to 2s by split_on; 1 to 6s by gap":      {at(0, campaignA), at(1, nothing), at(2, campaignA), at(2000, campaignB)},
	} {
		var got []string
		for _, s := range ruled.cut(inputOf(t, Spec{Disorder: Delay}, visits...).events) {
			got = append(got, fmt.Sprint(len(s.events), " to ", time.UnixMicro(s.end).Sub(Epoch), " by ", s.reason))
		}
		if strings.Join(got, "; ") != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

// User 7 has sessions that end at 5.5 s, 10.5 s and 18.5 s. User 23, of the same cohort, has one that ends at 6 s.
var twoUsers = []visit{{7, 1500, 1}, {7, 500, 2}, {23, 2000, 4}, {7, 6500, 8}, {7, 14_500, 16}}

var workedAnswers = map[string]struct {
	query   Query
	results []string // The first two have one key.
	sight   Sight
}{
	"functions": {Functions, []string{
		`{"user":7,"id":2,"entry":2,"next":1,"number":1,"previous":null,"recent_cents":2}`,
		`{"user":7,"id":1,"entry":2,"next":null,"number":2,"previous":2,"recent_cents":3}`,
		`{"user":7,"id":4,"entry":4,"next":null,"number":3,"previous":1,"recent_cents":9}`,
		`{"user":7,"id":5,"entry":5,"next":null,"number":4,"previous":4,"recent_cents":16}`,
		`{"user":23,"id":3,"entry":3,"next":null,"number":1,"previous":null,"recent_cents":4}`,
	}, ""},
	"trips": {Trips, []string{
		`{"user":7,"events":3,"first_id":2,"numbers":[1,2],` + span("05.499999", "18.499999") + `}`,
		`{"user":7,"events":1,"first_id":5,"numbers":[3],` + span("18.499999", "26.499999") + `}`,
		`{"user":23,"events":1,"first_id":3,"numbers":[1],` + span("05.999999", "13.999999") + `}`,
	}, SeveralSessions},
	"cohorts": {Cohorts, []string{
		`{"cohort":7,"sessions":2,"events":3,"cents":7,"first_id":2,` + span("05", "06") + `}`,
		`{"cohort":7,"sessions":1,"events":1,"cents":8,"first_id":4,` + span("10", "11") + `}`,
		`{"cohort":7,"sessions":1,"events":1,"cents":16,"first_id":5,` + span("18", "19") + `}`,
	}, SeveralSessions},
}

// judge gives an input's answer some results, each with the key that its first column holds.
func judge(in *Input, results ...string) Verdict {
	a := in.Answer()
	for _, r := range results {
		_, rest, _ := strings.Cut(r, ":")
		key, _, _ := strings.Cut(rest, ",")
		a.Result([]byte(key), []byte(r))
	}
	return a.Verdict()
}

func TestLaterStagesAndFunctionsAreJudged(t *testing.T) {
	for name, c := range workedAnswers {
		verdictOn := func(results ...string) Verdict {
			return judge(inputOf(t, Spec{Query: c.query, Disorder: Delay}, twoUsers...), results...)
		}
		exact := verdictOn(c.results...)
		expect(t, name, exact.Results, counts{})
		if c.sight != "" && exact.Sights[c.sight] != 1 || c.sight == "" && len(exact.Sights) > 0 {
			t.Errorf("%s has met %v", name, exact.Sights)
		}

		swapped := slices.Concat(c.results[1:2], c.results[:1], c.results[2:])
		expect(t, name+", a loss", verdictOn(c.results[1:]...).Results, counts{lost: 1})
		expect(t, name+", a repeat", verdictOn(slices.Concat(c.results, c.results[:1])...).Results, counts{repeated: 1})
		expect(t, name+", out of order", verdictOn(swapped...).Results, counts{wrong: 1})

		for column, spoilt := range withEachColumnSpoilt(t, c.results[0]) {
			if verdictOn(append([]string{spoilt}, c.results[1:]...)...).Results.Wrong != 1 {
				t.Errorf("%s: a wrong %s passes", name, column)
			}
		}
	}
}

func withEachColumnSpoilt(t *testing.T, result string) map[string]string {
	var values map[string]json.RawMessage
	if err := json.Unmarshal([]byte(result), &values); err != nil {
		t.Fatal(err)
	}
	spoilt := map[string]string{}
	for name, value := range values {
		spoilt[name] = strings.Replace(result, fmt.Sprintf("%q:%s", name, value), fmt.Sprintf("%q:99", name), 1)
	}
	return spoilt
}

func TestRowsThatTieShareAFrameAndMayComeInEitherOrder(t *testing.T) {
	in := inputOf(t, Spec{Query: Functions, Disorder: Delay}, visit{7, 0, 1}, visit{7, 0, 2}, visit{7, 1000, 4})
	v := judge(in,
		`{"user":7,"id":2,"entry":1,"next":3,"number":2,"previous":1,"recent_cents":3}`,
		`{"user":7,"id":1,"entry":1,"next":2,"number":1,"previous":null,"recent_cents":3}`,
		`{"user":7,"id":3,"entry":1,"next":null,"number":3,"previous":2,"recent_cents":7}`,
	)
	expect(t, "results", v.Results, counts{})
	if v.Sights[LagAndLead] != 1 {
		t.Errorf("the job has met %v", v.Sights)
	}
}

func TestAFastClockMakesNoOtherEventLate(t *testing.T) {
	in := inputOf(t, Spec{Query: Sessions, Disorder: 10 * time.Second},
		visit{user: 1, millis: 20_000},
		visit{user: 2, millis: 3_000_000},
		visit{user: 3, millis: 11_020},
		visit{user: 4, millis: 11_000},
	)
	v := judge(in)
	if v.Results.Expected != 4 || v.Sights[FarAhead] != 1 || v.Sights[BeyondLeastDelay] != 1 {
		t.Errorf("the answer has %d results, and the job has met %v", v.Results.Expected, v.Sights)
	}
}
