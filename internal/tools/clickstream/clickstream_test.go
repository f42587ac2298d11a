package clickstream

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
)

var options = Options{
	Seed:           1,
	Visitors:       5,
	EventsPerVisit: 8,
	Start:          time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC),
	Step:           time.Second,
	Disorder:       3 * time.Second,
	Tick:           10 * time.Millisecond,
}

func TestASeedFixesTheEvents(t *testing.T) {
	stream := func(seed uint64) string {
		seeded := options
		seeded.Seed = seed
		var text strings.Builder
		for _, record := range Records(seeded, 100) {
			text.Write(record.Value)
		}
		return text.String()
	}

	first := stream(1)
	if stream(1) != first || stream(2) == first {
		t.Error("the events do not follow from the seed")
	}
}

func TestAnEventsFieldsAgreeWithItsJSON(t *testing.T) {
	g := New(options)
	for range 1000 {
		e := g.Next()
		var got struct {
			User       string    `json:"user_id"`
			Time       time.Time `json:"ts"`
			Type, Page string
			Cents      int64
		}
		if err := json.Unmarshal(e.Value, &got); err != nil {
			t.Fatal(err)
		}

		sameUser := got.User == string(e.Key) && got.User == fmt.Sprint("user-", e.User)
		sameAction := got.Type == e.Type && got.Page == e.Page && got.Cents == e.Cents
		if !sameUser || !sameAction || !got.Time.Equal(e.Time) {
			t.Fatalf("%+v is %s", got, e.Value)
		}
	}
}

func TestTimesStayWithinTheDisorderAndVisitsBeginAtALandingPage(t *testing.T) {
	const events = 4000
	g := New(options)
	seen := map[int]bool{}
	for range events {
		due := g.now
		e := g.Next()
		if delay := due.Sub(e.Time); delay < 0 || delay > options.Disorder || delay%options.Tick != 0 {
			t.Fatalf("the event of %s has the time %s", due, e.Time)
		}
		if !seen[e.User] && !slices.Contains(landings, e.Page) {
			t.Fatalf("a visit begins with %s", e.Value)
		}
		seen[e.User] = true
	}

	if mean := events / len(seen); mean < options.EventsPerVisit-1 || mean > options.EventsPerVisit+1 {
		t.Errorf("a visit has %d events on average", mean)
	}
}
