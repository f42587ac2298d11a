package pipeline_test

import (
	"testing"

	"github.com/sessionizer/sessionizer/internal/pipeline"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

func TestTheShownQueryIsTheQueryWithoutItsComments(t *testing.T) {
	const commented = "\ufeff-- the password is hunter2\r\nSELECT a,/* hunter2 */b,  -- hunter2\r\n\r\n" +
		"  /* hunter2\n  */ '-- /* text */' AS c\nFROM e -- hunter2"
	for setting, want := range map[string]string{
		"QUERY_FILE=" + testbed.File(t, "q.sql", commented): "SELECT a, b,\n  '-- /* text */' AS c\nFROM e",

		"GAP=90s":  "SELECT _key AS key, count(*) AS events\nFROM events\nGROUP BY _key, SESSION('1m30s')",
		"KEY=a, b": "SELECT a, b, count(*) AS events\nFROM events\nGROUP BY a, b, SESSION('30m')",
	} {
		given, _, err := pipeline.Load(testbed.Environ(setting))
		testbed.Must(t, err)
		if got := given.ShownQuery(); got != want {
			t.Errorf("%s is shown as %q", setting, got)
		}

		shown, _, err := pipeline.Load(testbed.Environ("QUERY=" + given.ShownQuery()))
		testbed.Must(t, err)
		if shown.Job.Plan.String() != given.Job.Plan.String() {
			t.Errorf("%s is shown as a query with another plan:\n%s", setting, shown.Job.Plan)
		}
	}
}
