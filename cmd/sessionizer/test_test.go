package main

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/testbed"
)

func TestEveryExampleHasATestThatPasses(t *testing.T) {
	queries, err := filepath.Glob(repositoryRoot + "/examples/*.sql")
	testbed.Must(t, err)

	got := invoke([]string{"QUERY=SELECT 1", "FORMAT=avro"}, "", "test", repositoryRoot+"/examples")
	if got.status != exitDone || strings.Contains(got.stdout, "warning") {
		t.Fatal(got.stdout, got.stderr)
	}
	for _, query := range queries {
		testbed.Mentions(t, got.stdout, strings.TrimSuffix(filepath.Base(query), ".sql")+".yaml\n")
	}
}

func TestTestsEndWithTheirWorstStatus(t *testing.T) {
	const script = "settings: {time: t}\nquery: SELECT v FROM e\nsteps: [{send: {t: 1, v: 1}}, {%s: {v: %d}}]"
	passes := testbed.File(t, "a.yaml", fmt.Sprintf(script, "expect", 1))
	fails := testbed.File(t, "b.yaml", fmt.Sprintf(script, "expect", 2))
	wrong := testbed.File(t, "c.yaml", fmt.Sprintf(script, "except", 1))
	for _, c := range []struct {
		args   []string
		status int
		says   string
	}{
		{[]string{passes}, exitDone, "1 passed\n"},
		{[]string{fails, passes}, exitFailed, "1 passed, 1 failed"},
		{[]string{wrong, fails, passes}, exitWrong, "1 passed, 1 failed, and 1 file could not be run"},
		{[]string{fails, "--update"}, exitDone, "1 updated"},
		{[]string{fails}, exitDone, "1 passed\n"},
		{[]string{passes, t.TempDir()}, exitWrong, "has no tests"},
		{nil, exitWrong, "test needs"},
	} {
		got := invoke(nil, "", append([]string{"test"}, c.args...)...)
		if got.status != c.status || !strings.Contains(got.stdout+got.stderr, c.says) {
			t.Errorf("%v: want status %d and %q, got %+v", c.args, c.status, c.says, got)
		}
	}
}

func TestTheManualsTestFailsAndIsUpdatedAsShown(t *testing.T) {
	manual := page(t, "docs/testing.md")
	script := firstCapture(t, "```yaml\n([^`]*)```", manual)
	t.Chdir(filepath.Dir(testbed.File(t, "visits.yaml", script)))
	testbed.Mentions(t, manual, "$ sessionizer test visits.yaml\n"+invoke(nil, "", "test", "visits.yaml").stdout+"```")

	testbed.Rewrite(t, "visits.yaml", strings.Replace(script, "events: 2", "events: 3", 1))
	failed := invoke(nil, "", "test", "visits.yaml")
	testbed.Mentions(t, manual, "```text\n"+failed.stdout+failed.stderr+"```")

	invoke(nil, "", "test", "--update", "visits.yaml")
	if got := testbed.Content(t, "visits.yaml"); got != script {
		t.Errorf("--update gave\n%s", got)
	}
}
