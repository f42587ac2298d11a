package oracle

import (
	"fmt"
	"strings"
	"testing"
)

func click(user, millis, id int64) string {
	return fmt.Sprintf(`{"user":%d,"ts":%d,"id":%d,"cents":%d}`, user, Epoch.UnixMilli()+millis, id, 10*id)
}

// Event 2 is out of order, 3 ties with 1 from a later partition, and 4 is exactly a gap after 1 and 3.
var partitions = [][]string{
	{click(7, 500, 1), click(7, 0, 2), `{"user":`, click(7, -3_600_000, 9)},
	{click(7, 500, 3), click(7, 4500, 4), `[1]`, `{"user":7}`, `{"ts":1735689605000}`},
}

const (
	earlier = `{"user":7,"events":3,"cents":60,"first_id":2,"last_id":3,"ids":[2,1,3],` +
		`"window":{"start":"2025-01-01T00:00:00Z","end":"2025-01-01T00:00:04.5Z"}}`
	later = `{"user":7,"events":1,"cents":40,"first_id":4,"last_id":4,"ids":[4],` +
		`"window":{"start":"2025-01-01T00:00:04.5Z","end":"2025-01-01T00:00:08.5Z"}}`
)

func answer(t *testing.T) *Answer {
	in := NewInput(Spec{Query: Sessions, Disorder: Delay})
	for partition, values := range partitions {
		for offset, value := range values {
			at := Position{Partition: int32(partition), Offset: int64(offset)}
			if err := in.Add(at, []byte("k"), []byte(value)); err != nil {
				t.Fatal(err)
			}
		}
	}
	return in.Answer()
}

type counts struct{ lost, repeated, wrong int }

func expect(t *testing.T, name string, got Tally, want counts) {
	t.Helper()
	gotCounts := counts{lost: got.Lost, repeated: got.Repeated, wrong: got.Wrong}
	wantExact := want == counts{}
	if gotCounts != want || got.Exact() != wantExact {
		t.Errorf("%s: got %+v, want %+v", name, got, want)
	}
}

func TestSessionsAreJudged(t *testing.T) {
	changed := func(from, to string) []string { return []string{strings.Replace(earlier, from, to, 1), later} }
	for name, c := range map[string]struct {
		results []string
		want    counts
	}{
		"exact":          {[]string{earlier, later}, counts{}},
		"a loss":         {[]string{later}, counts{lost: 1}},
		"a repeat":       {[]string{earlier, later, earlier}, counts{repeated: 1}},
		"out of order":   {[]string{later, earlier}, counts{wrong: 1}},
		"not JSON":       {[]string{earlier, later, "{"}, counts{wrong: 1}},
		"a wrong sum":    {changed(`"cents":60`, `"cents":70`), counts{wrong: 1}},
		"a wrong tie":    {changed("[2,1,3]", "[2,3,1]"), counts{wrong: 1}},
		"a wrong end":    {changed("04.5Z", "04.6Z"), counts{wrong: 1}},
		"a wrong start":  {changed("00:00Z", "00:00.5Z"), counts{wrong: 1}},
		"a wrong first":  {changed(`"first_id":2`, `"first_id":1`), counts{lost: 1, wrong: 1}},
		"another column": {changed(`"user":7`, `"user":7,"n":1`), counts{wrong: 1}},
		"nothing at all": {nil, counts{lost: 2}},
	} {
		a := answer(t)
		for _, result := range c.results {
			a.Result([]byte("7"), []byte(result))
		}
		expect(t, name, a.Verdict().Results, c.want)
	}
}

func TestAResultMustHaveItsKey(t *testing.T) {
	a := answer(t)
	a.Result([]byte("7"), []byte(earlier))
	a.Result([]byte("8"), []byte(later))
	expect(t, "results", a.Verdict().Results, counts{wrong: 1})
}

func TestDeadLettersAreJudged(t *testing.T) {
	type sent struct {
		at     Position
		reason string
	}
	others := []sent{
		{Position{0, 2}, "invalid_json"},
		{Position{1, 2}, "not_an_object"},
		{Position{1, 3}, "bad_time"},
		{Position{1, 4}, "null_key"},
	}
	late := sent{Position{0, 3}, "late"}
	for name, c := range map[string]struct {
		letters []sent
		want    counts
	}{
		"exact":          {[]sent{late}, counts{}},
		"a loss":         {nil, counts{lost: 1}},
		"a repeat":       {[]sent{late, late}, counts{repeated: 1}},
		"a wrong reason": {[]sent{{late.at, "bad_time"}}, counts{wrong: 1}},
		"a good event":   {[]sent{late, {Position{0, 1}, "late"}}, counts{wrong: 1}},
	} {
		a := answer(t)
		for _, l := range append(c.letters, others...) {
			a.DeadLetter(l.at, Letter{Key: "k", Value: partitions[l.at.Partition][l.at.Offset], Reason: l.reason})
		}
		expect(t, name, a.Verdict().Letters, c.want)
	}
}

func TestAnEventWhoseFateDependsOnTimingIsRefused(t *testing.T) {
	in := NewInput(Spec{Query: Sessions, Disorder: Delay})
	for offset, millis := range []int64{5000, 4000, 3999} {
		err := in.Add(Position{Offset: int64(offset)}, nil, []byte(click(1, millis, 1)))
		if refused := err != nil; refused != (millis < 4000) {
			t.Errorf("at %d ms: %v", millis, err)
		}
	}
}
