//go:build linux

package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/sessionizer/sessionizer/test/chaos/oracle"
)

// liveKeysSight counts the live keys that were as the answer says.
const liveKeysSight oracle.Sight = "live keys"

func (w workload) livePrefix() string { return "live-" + w.name + ":" }

// awaitLiveKeys waits until the live keys are those of the sessions that have yet to come out. The load has stopped.
// No user ever returns, so a key that any fault has left behind is still there.
func (j *job) awaitLiveKeys(ctx context.Context) error {
	for _, topic := range j.taskTopics() {
		if err := j.awaitOffsets(ctx, topic, -1); err != nil { // The last offset may be a transaction's marker.
			return err
		}
	}

	return j.rig.Await(ctx, func(context.Context) error {
		answer, err := j.compareWithAnswer(ctx)
		if err != nil {
			return err
		}
		live, err := j.redis.Strings(ctx, j.livePrefix())
		if err != nil {
			return err
		}

		tally := answer.CheckLive(live)
		if !tally.Exact() {
			return fmt.Errorf("the live keys of %s are not the answer, such as:\n  %s",
				j.name, strings.Join(tally.Examples, "\n  "))
		}
		for range tally.Expected {
			j.note(liveKeysSight)
		}
		return nil
	})
}
