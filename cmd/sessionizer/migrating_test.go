package main

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/testbed"
)

func TestTheQueriesForMigratingGiveTheirResults(t *testing.T) {
	// The cases are in the order of the page's shell examples.
	cases := []struct {
		name    string
		results int    // how many results the example clicks give
		prefix  string // how one of those results begins
	}{
		{
			name:    "Flink's sessions",
			results: 3,
			prefix:  `{"user_id":"ada","window_start":"2026-03-01T10:00:00Z","window_end":"2026-03-01T10:39:15Z","events":4,`,
		},
		{
			name:    "Flink's Top-N",
			results: 2,
			prefix:  `{"user_id":"ada","events":4,"window":{"start":"2026-03-01T10:00:00Z","end":"2026-03-01T11:00:00Z"}`,
		},
		{
			name:    "Spark",
			results: 3,
			prefix:  `{"user_id":"ada","start":"2026-03-01T10:00:00Z","end":"2026-03-01T10:39:15Z","events":4,`,
		},
		{
			name:    "ksqlDB",
			results: 3,
			prefix:  `{"user_id":"ada","WINDOWSTART":1772359200000,"WINDOWEND":1772359755000,"events":4,`,
		},
		{
			name:    "Kafka Streams",
			results: 3,
			prefix:  `{"user_id":"ada","last_event":"2026-03-01T10:09:15Z","events":4,`,
		},
		{
			name:    "Arroyo",
			results: 3,
			prefix:  `{"user_id":"ada","events":4,"window":{"start":"2026-03-01T10:00:00Z","end":"2026-03-01T10:39:15Z"}`,
		},
		{
			name:    "cutting over",
			results: 1,
			prefix:  `{"user_id":"bo","events":2,"window":{"start":"2026-03-01T11:20:00Z",`,
		},
	}
	examples := settingsOfShellExamples(page(t, "docs/migrating.md"))
	if len(examples) != len(cases) {
		t.Fatalf("the page has %d queries, and the test has results for %d", len(examples), len(cases))
	}

	for i, want := range cases {
		t.Run(want.name, func(t *testing.T) {
			got := invoke(examples[i], "", "replay", exampleClicks)

			testbed.Mentions(t, got.stdout, want.prefix)
			if results := strings.Count(got.stdout, "\n"); results != want.results {
				t.Errorf("got %d results, want %d:\n%s", results, want.results, got.stdout)
			}
			if strings.Contains(got.stderr, "WARN") {
				t.Errorf("the query gave a warning:\n%s", got.stderr)
			}
		})
	}
}

// settingsOfShellExamples returns the settings, as NAME=value, of each shell example that has any.
func settingsOfShellExamples(text string) [][]string {
	// The groups are the name, and the value with quotes or without.
	assignment := regexp.MustCompile(`SESSIONIZER_(\w+)=(?:"([^"]*)"|(\S+))`)

	var examples [][]string
	for _, block := range captures("(?s)```sh\n(.*?)```", text) {
		var settings []string
		for _, match := range assignment.FindAllStringSubmatch(block, -1) {
			settings = append(settings, match[1]+"="+match[2]+match[3])
		}
		if len(settings) > 0 {
			examples = append(examples, settings)
		}
	}
	return examples
}

func TestTheEventsThatShowTheDifferencesGiveTheSessionsShown(t *testing.T) {
	text := section(t, page(t, "docs/migrating.md"), "## Where results differ")

	var events strings.Builder
	for event := range strings.SplitSeq(firstCapture(t, "```text\n(.*)\n", text), ", ") {
		user, clock, _ := strings.Cut(event, " ")
		fmt.Fprintf(&events, `{"user_id":%q,"ts":"2026-03-01T%s:00Z"}`+"\n", user, clock)
	}

	// The groups are the number of events, and the times of day at which the session starts and ends.
	session := regexp.MustCompile(`"ada","events":(\d+),"window":{"start":"[^T]*T([^Z]*)Z","end":"[^T]*T([^Z]*)Z"`)
	for _, window := range []string{"SESSION(ts, '30m')", "SESSION(ts, '30m1ms')"} {
		query := "SELECT user_id, count(*) AS events FROM clicks GROUP BY user_id, " + window
		got := invoke([]string{"QUERY=" + query, "WATERMARK_DELAY=5s"}, events.String(), "replay")
		testbed.Mentions(t, got.stderr, "1 late")

		var sessions []string
		for _, match := range session.FindAllStringSubmatch(got.stdout, -1) {
			sessions = append(sessions, fmt.Sprintf("%s to %s (%s)", match[2], match[3], match[1]))
		}
		row := fmt.Sprintf("| `%s` | %s |", window, strings.Join(sessions, ", "))
		if !strings.Contains(text, row) {
			t.Errorf("the page lacks the row %s", row)
		}
	}
}
