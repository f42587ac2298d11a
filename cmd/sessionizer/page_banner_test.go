//go:build unix

package main

import (
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sessionizer/sessionizer/internal/testbed"
	"github.com/sessionizer/sessionizer/internal/testbed/browser"
)

func TestTheBannerSaysFirstWhatIsWrongWithTheRecords(t *testing.T) {
	t.Parallel()
	const event = `{"user_id":"private"}`
	serve := func(values []string, settings ...string) (url string) {
		b := testbed.Embedded(t)
		b.CreateTopic(b.Input, 1, nil)
		var records []*kgo.Record
		for _, value := range values {
			records = append(records, kgo.StringRecord(value))
		}
		b.Produce(records...)
		return "http://" + spawn(t, b.Environ(settings...), "run").httpAddr() + "/"
	}
	mostlyBad := serve(append(slices.Repeat([]string{"private"}, 99), event), "KEY=user_id")
	misspelt := serve([]string{event}, "KEY=usr_id")
	misspeltInWindows := serve([]string{event}, "STATUS_SESSIONS=true",
		"QUERY=SELECT usr_id, max(coupon) FROM e GROUP BY usr_id, TUMBLE('1m')")

	page := browser.Open(t, mostlyBad)
	page.Await("#time.bad h2", "99% of the latest records were rejected: invalid_json")
	page.Await("#time p", "not valid JSON")
	if text := page.Text("body"); strings.Contains(text, "private") {
		t.Errorf("the page quotes an event:\n%s", text)
	}

	page.Visit(misspelt)
	page.Await("#time.bad", "No record has had the field usr_id.")
	if text := page.Text("body"); strings.Contains(text, "event time.") || strings.Contains(text, "user_id") {
		t.Errorf("the page blames the time, or quotes an event:\n%s", text)
	}

	page.Visit(misspeltInWindows)
	page.Await("#time.slow", "No record has had the field usr_id. Did you mean user_id?")
	if text := page.Text("#time"); strings.Contains(text, "coupon") {
		t.Errorf("the banner blames a field that is no part of the key:\n%s", text)
	}
}
