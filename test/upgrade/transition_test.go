//go:build unix

package upgrade

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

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

func oneClick() *kgo.Record {
	return kgo.StringRecord(`{"id":1,"user_id":"ada","ts":"2025-03-01T00:00:00Z"}`)
}

// A receiver has no watermark while a partition of the input is silent, and takes events all the same.
func TestTheReleasesRunningKeysAreHeldBeforeThereIsAWatermark(t *testing.T) {
	t.Parallel()
	release, current := binaries(t)
	g := newGroup(t, workload{query: "SELECT user_id, count(*) FROM clicks GROUP BY user_id"}, true)
	g.Place(oneClick())
	g.CreateTopic(g.Output, 1, nil)
	stop := g.start(release)
	testbed.Eventually(t, "the key has a result", func() bool { return len(g.Read(g.Output)) > 0 })
	stop()

	g.workload = sessions
	said, _ := g.command(t.Context(), current, "run", "--until-end").CombinedOutput()
	testbed.Mentions(t, string(said), "keys that no window bounds")
}

// The release's pointers do not count those ids.
func TestAnotherQueryKnowsTheReleasesEventIDs(t *testing.T) {
	t.Parallel()
	release, current := binaries(t)
	const query = "SELECT user_id, count(*) FROM clicks GROUP BY user_id, "
	g := newGroup(t, workload{query: query + "SESSION('30m')", settings: []string{"DEDUP_BY=id"}}, false)
	g.Place(oneClick())
	g.run(release, "run", "--until-end", "--flush")

	g.workload.query = query + "TUMBLE('1h')"
	g.Place(oneClick())
	g.run(current, "run", "--until-end", "--flush")
	if results := len(g.Read(g.Output)); results != 1 {
		t.Errorf("an event and its duplicate gave %d results", results)
	}
}
