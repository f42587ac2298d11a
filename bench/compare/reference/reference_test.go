package reference

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sessionizer/sessionizer/internal/tools/clickstream"
)

func click(user int, at time.Duration, page string, cents int64) clickstream.Event {
	e := clickstream.Event{
		User:  user,
		Time:  time.Date(2025, 3, 1, 0, 0, 0, 0, time.UTC).Add(at),
		Type:  "view",
		Page:  page,
		Cents: cents,
	}
	if cents > 0 {
		e.Type = "purchase"
	}
	return e
}

func logOf(events ...clickstream.Event) *Log {
	log := NewLog(len(events))
	for _, e := range events {
		log.Add(e)
	}
	return log
}

func window(start, end string) string {
	return `"window":{"start":"2025-03-01T` + start + `Z","end":"2025-03-01T` + end + `Z"}}`
}

func checked(e *Expected, results ...string) *Check {
	check := e.NewCheck()
	for _, result := range results {
		check.Add([]byte(result))
	}
	return check
}

func TestSessionQueriesGiveTheirAggregates(t *testing.T) {
	log := logOf(
		click(1, time.Second, "/b", 5),
		click(1, 0, "/a", 0),
		click(2, 0, "/a", 0),
		click(1, time.Second, "/a", 7),
		click(2, 31*time.Minute, "/c", 0),
	)
	for name, c := range map[string]struct {
		query Query
		want  []string
	}{
		"sessions": {Sessions, []string{
			`{"user_id":"user-1","events":3,"cents":12,` + window("00:00:00", "00:30:01"),
			`{"user_id":"user-2","events":1,"cents":0,` + window("00:00:00", "00:30:00"),
			`{"user_id":"user-2","events":1,"cents":0,` + window("00:31:00", "01:01:00"),
		}},
		"rich": {Rich, []string{
			`{"user_id":"user-1","events":3,"entry":"/a","exit":"/a","pages":2,"purchases":2,"cents":12,` +
				window("00:00:00", "00:30:01"),
			`{"user_id":"user-2","events":1,"entry":"/a","exit":"/a","pages":1,"purchases":0,"cents":null,` +
				window("00:00:00", "00:30:00"),
			`{"user_id":"user-2","events":1,"entry":"/c","exit":"/c","pages":1,"purchases":0,"cents":null,` +
				window("00:31:00", "01:01:00"),
		}},
		"bids": {Bids, []string{
			`{"bidder":1,"bids":3,` + window("00:00:00", "00:00:11"),
			`{"bidder":2,"bids":1,` + window("00:00:00", "00:00:10"),
			`{"bidder":2,"bids":1,` + window("00:31:00", "00:31:10"),
		}},
	} {
		if err := checked(Expect(c.query, log), c.want...).Err(); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestTopNBreaksTiesByTheIDsText(t *testing.T) {
	log := logOf(
		click(9, 0, "/", 0),
		click(9, time.Second, "/", 0),
		click(3, 0, "/", 0),
		click(2, 0, "/", 0),
		click(10, 0, "/", 0),
	)
	results := slices.Collect(TopN(log))
	if len(results) != 5*3 {
		t.Fatalf("%d results, not three for each of five windows", len(results))
	}
	for _, r := range results {
		if want := []string{"user-9", "user-10", "user-2"}[r.Place-1]; r.User != want {
			t.Errorf("place %d is %s, not %s", r.Place, r.User, want)
		}
	}
}

func TestEveryColumnChangesTheDigest(t *testing.T) {
	moment := time.UnixMilli(1)
	results := []Result{
		{}, {User: "a"}, {Entry: "a"}, {Exit: "a"},
		{Bidder: 1}, {Events: 1}, {Bids: 1}, {Pages: 1}, {Purchases: 1}, {Place: 1},
		{Cents: new(int64(0))}, {Cents: new(int64(1))},
		{Window: Window{Start: moment}}, {Window: Window{End: moment}}, {Window: Window{End: moment.Add(1)}},
	}
	seen := map[uint64]Result{}
	for _, result := range results {
		if other, found := seen[result.digest()]; found {
			t.Errorf("%+v and %+v have one digest", other, result)
		}
		seen[result.digest()] = result
	}
}

func TestACheckSaysHowResultsDiffer(t *testing.T) {
	expected := Expect(Sessions, logOf(click(1, 0, "/", 0), click(2, 0, "/", 0)))
	one := `{"user_id":"user-1","events":1,"cents":0,` + window("00:00:00", "00:30:00")
	two := `{"_id":"x","window":{"end":"2025-03-01T01:30:00.000+01:00","start":"2025-03-01T00:00:00.000Z"},` +
		`"cents":0,"events":1,"user_id":"user-2"}`
	if err := checked(expected, two, one).Err(); err != nil {
		t.Errorf("order and spelling count: %v", err)
	}
	for _, c := range []struct {
		results    []string
		rightSoFar bool
		says       string
	}{
		{[]string{one}, true, `1 are missing, such as {"user_id":"user-2"`},
		{[]string{one, two, one}, false, "1 are wrong or repeated, such as " + one},
		{[]string{two, strings.Replace(one, `"cents":0`, `"cents":null`, 1)}, false, "1 of 2 results are right"},
		{[]string{two, strings.Replace(one, "00:30:00", "00:30:00.001", 1)}, false, "1 of 2 results are right"},
		{[]string{one, two, "{"}, false, "such as {"},
	} {
		check := checked(expected, c.results...)
		err := check.Err()
		if err == nil || !strings.Contains(err.Error(), c.says) || check.RightSoFar() != c.rightSoFar {
			t.Errorf("%q: %v, and right so far is %t", c.results, err, check.RightSoFar())
		}
	}
}
