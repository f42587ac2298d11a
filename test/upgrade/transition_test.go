//go:build unix

package upgrade

import (
	"testing"

	"github.com/sessionizer/sessionizer/internal/testbed"
)

func TestAGroupThatTheReleaseHasFlushedTakesAnotherQuery(t *testing.T) {
	t.Parallel()
	release, current := binaries(t)
	g := newGroup(t, sessions, true)
	g.feed()
	g.run(release, "run", "--until-end", "--flush")
	flushed := len(g.Read(g.Output))

	g.workload = workload{query: "SELECT id FROM clicks"}
	g.feed()
	g.run(current, "run", "--until-end")
	if rows := len(g.Read(g.Output)) - flushed; rows != events/parts {
		t.Errorf("%d rows came of %d new events", rows, events/parts)
	}
}

// The release's pointers do not count those keys.
func TestTheReleasesRunningKeysAreHeld(t *testing.T) {
	t.Parallel()
	release, current := binaries(t)
	g := newGroup(t, workload{query: "SELECT user_id, count(*) FROM clicks GROUP BY user_id"}, false)
	g.feed()
	g.run(release, "run", "--until-end", "--flush")

	g.workload = sessions
	said, _ := g.command(t.Context(), current, "run", "--until-end").CombinedOutput()
	testbed.Mentions(t, string(said), "keys that no window bounds", "reset --from committed")
}
