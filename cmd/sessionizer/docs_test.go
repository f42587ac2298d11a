package main

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/config"
	"github.com/sessionizer/sessionizer/internal/sql/aggregate"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
	"github.com/sessionizer/sessionizer/internal/sql/plan"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

func page(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile("../../" + path)
	testbed.Must(t, err)
	return string(text)
}

func TestTheDocsNameEverySettingAndFunction(t *testing.T) {
	settings := page(t, "docs/settings.md")
	functions := page(t, "docs/sql.md") + page(t, "docs/sql.md") + page(t, "docs/sql.md")
	for _, s := range config.Settings() {
		if !strings.Contains(settings, "`"+s.Name+"`") {
			t.Errorf("the setting %s is not documented", s.Name)
		}
	}
	for _, name := range slices.Concat(expr.Names(), aggregate.Names(), plan.AnalyticNames()) {
		if !strings.Contains(functions, "`"+name+"`") && !strings.Contains(functions, "`"+name+"(") {
			t.Errorf("the function %s is not documented", name)
		}
	}
}

func TestTheExamplesGiveWhatIsShown(t *testing.T) {
	const clicks = "../../examples/clicks.jsonl"
	readme := page(t, "README.md")
	query := regexp.MustCompile(`SESSIONIZER_QUERY="([^"]*)"`).FindStringSubmatch(readme)[1]
	shown := regexp.MustCompile(`(?m)^{"user_id".*`).FindAllString(readme, 1)[0]
	testbed.Mentions(t, invoke([]string{"QUERY=" + query}, "", "replay", clicks).stdout, shown)
	rules := regexp.MustCompile("(?s)## Session rules\n\n```sql\n(.*?)```").FindStringSubmatch(page(t, "docs/sql.md"))[1]
	testbed.Mentions(t, invoke([]string{"QUERY=" + rules}, "", "replay", clicks).stdout, `{"user_id":"ada","events":4,"why":"gap",`)
	testbed.Mentions(t, invoke([]string{"QUERY_FILE=../../examples/visits.sql"}, "", "replay", clicks).stdout,
		`{"user_id":"ada","events":4,"seconds":555,"entry":"/sale","exit":"/checkout","source":"newsletter","revenue":89.5,`)
}

func TestEveryExampleIsShownWithItsResults(t *testing.T) {
	shown := regexp.MustCompile("(?s)```sql\n(.*?)```\n\n```console\n\\$ (?:SESSIONIZER_FORMAT=(\\w+) )?SESSIONIZER_QUERY_FILE=(\\S+) sessionizer replay (\\S+)\n(.+?)```").FindAllStringSubmatch(page(t, "docs/getting-started.md")+page(t, "docs/formats.md"), -1)
	if files, _ := filepath.Glob("../../examples/*.sql"); len(shown) != len(files)-1 { // the page on queries has visits.sql
		t.Errorf("%d of %d queries are shown", len(shown), len(files))
	}
	stamp := regexp.MustCompile(`,"(window|_timestamp)":.*`)
	for _, example := range shown {
		sql := example[1]
		format := example[2]
		file := example[3]
		input := example[4]
		results := example[5]
		got := stamp.ReplaceAllString(invoke([]string{"FORMAT=" + format, "QUERY_FILE=../../" + file}, "", "replay", "../../"+input).stdout, "}")
		if sql != page(t, file) || got != results {
			t.Errorf("%s is not as shown, and gives\n%s", file, got)
		}
	}
}

func TestTheQueryOnPlainTextReadsAnAccessLog(t *testing.T) {
	query := regexp.MustCompile("(?s)## Plain text.*?```sql\n(.*?)```").FindStringSubmatch(page(t, "docs/formats.md"))[1]
	const line = `10.0.0.1 - - [01/Mar/2026:11:00:00 +0100] "GET /a[1] HTTP/1.1" 200 5` + "\r\n"
	testbed.Mentions(t, invoke([]string{"FORMAT=raw_string", "QUERY=" + query}, line+line, "replay").stdout,
		`{"client":"10.0.0.1","requests":2,"window":{"start":"2026-03-01T10:00:00Z"`)
}
