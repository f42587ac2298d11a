package main

import (
	"os"
	"path"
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

const (
	repositoryRoot = "../.."
	exampleClicks  = repositoryRoot + "/examples/clicks.jsonl"

	// These patterns capture the query that a shell example exports, and the content of a block of SQL.
	exportedQuery = `export SESSIONIZER_QUERY="([^"]*)"`
	sqlBlock      = "```sql\n([^`]*)```"
)

func TestTheDocsNameEverySetting(t *testing.T) {
	text := page(t, "docs/settings.md")
	for _, setting := range config.Settings() {
		if !strings.Contains(text, "`"+setting.Name+"`") {
			t.Errorf("the setting %s is not documented", setting.Name)
		}
	}
}

func TestTheDocsNameEveryFunction(t *testing.T) {
	text := page(t, "docs/sql.md")
	for _, name := range slices.Concat(expr.Names(), aggregate.Names(), plan.AnalyticNames()) {
		alone := strings.Contains(text, "`"+name+"`")
		called := strings.Contains(text, "`"+name+"(")
		if !alone && !called {
			t.Errorf("the function %s is not documented", name)
		}
	}
}

func TestTheREADMEsQueryGivesTheResultShown(t *testing.T) {
	readme := section(t, page(t, "README.md"), "## A query")
	query := firstCapture(t, exportedQuery, readme)
	shown := firstCapture(t, `(?m)^({"person".*)`, readme)
	input := firstCapture(t, `sessionizer replay (\S+)`, readme)

	t.Chdir(repositoryRoot) // The query names its table from there.
	got := invoke([]string{"QUERY=" + query}, "", "replay", input)
	testbed.Mentions(t, got.stdout, shown)
}

func TestTheQueryWithSessionRulesRuns(t *testing.T) {
	query := firstCapture(t, sqlBlock, section(t, page(t, "docs/sql.md"), "## Session rules"))

	got := invoke([]string{"QUERY=" + query}, "", "replay", exampleClicks)
	testbed.Mentions(t, got.stdout, `{"user_id":"ada","events":4,"why":"gap",`)
}

func TestTheVisitsExampleRuns(t *testing.T) {
	got := invoke([]string{"QUERY_FILE=" + repositoryRoot + "/examples/visits.sql"}, "", "replay", exampleClicks)
	testbed.Mentions(t, got.stdout,
		`{"user_id":"ada","events":4,"seconds":555,"entry":"/sale","exit":"/checkout","source":"newsletter","revenue":89.5,`)
}

func TestEveryExampleIsShownWithItsResults(t *testing.T) {
	// An example is a block of SQL, and then a console block with a command and its results.
	example := regexp.MustCompile(sqlBlock + "\n\n```console\n" +
		`\$ (?:SESSIONIZER_(\w+=\w+) )?SESSIONIZER_QUERY_FILE=(\S+) sessionizer replay (\S+)\n` +
		"([^`]+)```")
	shown := example.FindAllStringSubmatch(page(t, "docs/recipes.md")+page(t, "docs/formats.md"), -1)

	files, err := filepath.Glob(repositoryRoot + "/examples/*.sql")
	testbed.Must(t, err)
	// The manual only links to visits.sql, which has its own test.
	if len(shown) != len(files)-1 {
		t.Errorf("%d of %d queries are shown", len(shown), len(files))
	}

	// The manual leaves out the members that follow the SELECT list.
	addedMembers := regexp.MustCompile(`,"(window|_timestamp)":.*`)
	for _, match := range shown {
		query := match[1]
		settings := strings.Fields(match[2])
		queryFile := match[3]
		input := match[4]
		results := match[5]

		settings = append(settings, "QUERY_FILE="+path.Join(repositoryRoot, queryFile))
		ran := invoke(settings, "", "replay", path.Join(repositoryRoot, input))
		got := addedMembers.ReplaceAllString(ran.stdout, "}")
		if query != page(t, queryFile) || got != results {
			t.Errorf("%s is not as shown, and gives\n%s%s", queryFile, got, ran.stderr)
		}
	}
}

func TestTheRecipesForDevicesRunOnGeneratedJourneys(t *testing.T) {
	files := captures(`QUERY_FILE=(\S+)`, page(t, "docs/recipes.md"))
	files = slices.DeleteFunc(files, func(file string) bool { return !strings.Contains(page(t, file), "anonymous_id") })
	if len(files) == 0 {
		t.Fatal("no recipe reads an anonymous_id")
	}

	events := invoke(nil, "", strings.Fields("generate --kind journeys --count 500 --seed 1")...).stdout
	for _, file := range files {
		got := invoke([]string{"TIME=ts", "QUERY_FILE=" + path.Join(repositoryRoot, file)}, events, "replay")
		if got.stdout == "" || strings.Contains(got.stderr, "WARN") || !strings.Contains(got.stderr, " 0 late, 0 bad") {
			t.Errorf("%s gives %+v", file, got)
		}
	}
}

func TestTheQueryOnPlainTextReadsAnAccessLog(t *testing.T) {
	const line = `10.0.0.1 - - [01/Mar/2026:11:00:00 +0100] "GET /a[1] HTTP/1.1" 200 5` + "\r\n"
	query := firstCapture(t, sqlBlock, section(t, page(t, "docs/formats.md"), "## Plain text"))

	got := invoke([]string{"FORMAT=raw_string", "QUERY=" + query}, line+line, "replay")
	testbed.Mentions(t, got.stdout, `{"client":"10.0.0.1","requests":2,"window":{"start":"2026-03-01T10:00:00Z"`)
}

// page returns the text of a file, whose name is relative to the repository.
func page(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(path.Join(repositoryRoot, name))
	testbed.Must(t, err)
	return string(text)
}

// section returns the text between a heading, given with its hashes, and the next heading of the same level.
func section(t *testing.T, text, heading string) string {
	t.Helper()
	_, rest, found := strings.Cut(text, "\n"+heading+"\n")
	if !found {
		t.Fatalf("the page lacks the heading %q", heading)
	}
	hashes, _, _ := strings.Cut(heading, " ")
	body, _, _ := strings.Cut(rest, "\n"+hashes+" ")
	return body
}

// captures returns the first group of each match of a pattern.
func captures(pattern, text string) []string {
	var groups []string
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		groups = append(groups, match[1])
	}
	return groups
}

// firstCapture returns the first group of a pattern's first match, and ends the test if nothing matches.
func firstCapture(t *testing.T, pattern, text string) string {
	t.Helper()
	groups := captures(pattern, text)
	if len(groups) == 0 {
		t.Fatalf("nothing matches %q", pattern)
	}
	return groups[0]
}
