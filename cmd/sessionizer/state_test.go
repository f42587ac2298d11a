//go:build unix

package main

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sessionizer/sessionizer/internal/config"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

// shell runs commands against a Bed, with the settings of one job.
type shell struct {
	*testbed.Bed
	job []string
}

// expect runs a command, checks its exit status and returns all that it printed.
func (sh shell) expect(status int, args ...string) (printed string) {
	sh.T.Helper()
	var settings []string
	for _, entry := range sh.Environ(sh.job...) {
		settings = append(settings, strings.TrimPrefix(entry, config.Prefix))
	}
	got := invoke(settings, "", args...)
	if got.status != status {
		sh.T.Fatalf("%v gave %+v", args, got)
	}
	return got.stdout + got.stderr
}

// afterThreeEvents returns a shell whose pipeline has read three events: two of ada at 10:00 and 10:01, and one at
// 10:20 of a key that holds a control character.
func afterThreeEvents(b *testbed.Bed) shell {
	b.CreateTopic(b.Input, 1, map[string]*string{"retention.ms": new("-1")})
	for i, user := range []string{"ada", "ada", `\u009b2J`} {
		at := time.Date(2025, 1, 1, 10, []int{0, 1, 20}[i], 0, 0, time.UTC)
		b.Produce(&kgo.Record{Value: fmt.Appendf(nil, `{"user":"%s"}`, user), Timestamp: at})
	}

	sh := shell{Bed: b, job: []string{"KEY=user", "SHUFFLE=always", "IDLE_TIMEOUT=0"}}
	testbed.Mentions(b.T, sh.expect(exitFailed, "state"), "has not run yet")
	testbed.Mentions(b.T, sh.expect(exitDone, "reset"), "nothing to delete")
	sh.expect(exitDone, "run", "--until-end")
	return sh
}

func TestStateListsTasksAndShowsAKey(t *testing.T) {
	testbed.Both(t, func(t *testing.T, b *testbed.Bed) {
		sh := afterThreeEvents(b)
		b.Produce(kgo.StringRecord(`{"user":"unread"}`))
		table := strings.Join(strings.Fields(sh.expect(exitDone, "state")), " ")
		testbed.Mentions(t, table, b.Input+"/0 3 1 2025-01-01T10:19:55Z 0 ", b.Shuffle()+"/0 ", " 2025-01-01T10:19:55Z 2 ")
		testbed.Mentions(t, sh.expect(exitDone, "state", "--json"),
			`"partition":0,"offset":3,"lag":1,"detached":false,"watermark":"2025-01-01T10:19:55Z"`)

		keys := b.Redis.Keys(t.Context(), b.Group+":*").Val()
		b.Redis.Del(t.Context(), keys...)
		testbed.Mentions(t, sh.expect(exitDone, "state", "--key", "ada"),
			`{"task":"`+b.Shuffle()+`/0","stage":1,"status":"open",`,
			`"user":"ada","events":2`, `"start":"2025-01-01T10:00:00Z","end":"2025-01-01T10:31:00Z"`)
		testbed.Mentions(t, sh.expect(exitDone, "state", "--key", "\u009b2J"), `"user":"\u009b2J","events":1`)
		testbed.Mentions(t, sh.expect(exitDone, "state", "--key", "unread"), "holds nothing")
		if keys := b.Redis.Keys(t.Context(), b.Group+":*").Val(); len(keys) > 0 {
			t.Errorf("it wrote %v", keys)
		}
		sh.job = []string{"KEY=other", "SHUFFLE=always"}
		testbed.Mentions(t, sh.expect(exitFailed, "state", "--key", "ada"), "the state has key user")
	})
}

func TestResetSaysWhatItDeletesAndRefusesARunningGroup(t *testing.T) {
	testbed.Both(t, func(t *testing.T, b *testbed.Bed) {
		sh := afterThreeEvents(b)
		running := spawn(t, b.Environ(append(sh.job, "INSTANCE_ID=pod-7")...), "run").awaitTask()
		testbed.Mentions(t, sh.expect(exitFailed, "reset", "--yes"), "is running", "pod-7")
		running.terminate()

		keys := len(b.Redis.Keys(t.Context(), b.Group+":*").Val())
		testbed.Mentions(t, sh.expect(exitWrong, "reset"),
			"offsets in 1 partitions of "+b.Input, "the topic "+b.Shuffle(), "the topic "+b.Journal(),
			fmt.Sprint(keys, " keys"), "2 open windows", "nothing was deleted; add --yes")
		testbed.Mentions(t, sh.expect(exitDone, "state", "--key", "ada"), `"events":2`)

		testbed.Mentions(t, sh.expect(exitDone, "reset", "--from", "2025-01-01 10:00:30", "--yes"),
			"from offset 1", "has been reset")
		if keys := b.Redis.Keys(t.Context(), b.Group+":*").Val(); len(keys) > 0 {
			t.Errorf("it left %v", keys)
		}
		sh.job = []string{"KEY=user", "GAP=1m"} // the state would not have fitted
		sh.expect(exitDone, "run", "--until-end", "--flush")
		testbed.Mentions(t, strings.Join(b.Values(b.Output), "\n"),
			`"user":"ada","events":1,"window":{"start":"2025-01-01T10:01:00Z"`)

		sh.expect(exitDone, "reset", "--yes")
		sh.expect(exitDone, "run", "--until-end", "--flush")
		if results := b.Values(b.Output); len(results) != 2+3 {
			t.Errorf("the two runs gave %v", results)
		}
	})
}

func TestResetLeavesTopicsThatOnlyHaveItsNames(t *testing.T) {
	t.Parallel()
	b := testbed.Embedded(t)
	b.CreateTopic(b.Shuffle()+"-2024", 1, nil)
	sh := afterThreeEvents(b)
	sh.job = append(sh.job, "INPUT_TOPICS=others")
	said := sh.expect(exitDone, "reset", "--yes")
	testbed.Mentions(t, said, "of a pipeline that reads "+b.Input)
	if strings.Contains(said, "-2024") {
		t.Error(said)
	}

	b.CreateTopic(b.Journal(), 1, nil)
	b.Place(&kgo.Record{Topic: b.Journal(), Value: []byte("an order")})
	sh.job = nil
	testbed.Mentions(t, sh.expect(exitFailed, "run"), "records that this service did not write")
	testbed.Mentions(t, sh.expect(exitFailed, "reset", "--yes"), "records that this service did not write")
	testbed.SameLines(t, b.Values(b.Journal()), []string{"an order"})
}
