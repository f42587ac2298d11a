package pipeline_test

import (
	"strings"
	"testing"
	"time"

	"github.com/sessionizer/sessionizer/internal/testbed"
)

const ksqlSessions = "QUERY=SELECT u, count(*) FROM e WINDOW SESSION (1 MINUTE, GRACE PERIOD 2 MINUTES) GROUP BY u "

func TestEmitFinalGivesEachWindowOnceAfterItsGrace(t *testing.T) {
	p, warnings, err := load(ksqlSessions+"EMIT FINAL", "ALLOWED_LATENESS=1h")
	testbed.Must(t, err)
	testbed.Mentions(t, strings.Join(warnings, ""), "ALLOWED_LATENESS is not used")
	if p.Job.Lateness != 2*time.Minute || p.Job.Revises() {
		t.Errorf("the lateness is %v, and Revises is %v", p.Job.Lateness, p.Job.Revises())
	}
}

func TestEmitChangesNeedsEarlyPanesOnlyWithAWindow(t *testing.T) {
	_, _, err := load(ksqlSessions + "EMIT CHANGES")
	if err == nil || !strings.Contains(err.Error(), "SESSIONIZER_EARLY_INTERVAL") {
		t.Errorf("got %v", err)
	}
	mustLoad(t, ksqlSessions+"EMIT CHANGES", "EARLY_INTERVAL=1s")
	mustLoad(t, "QUERY=SELECT u, count(*) FROM e GROUP BY u EMIT CHANGES")
}
