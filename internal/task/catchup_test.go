package task_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/task"
)

// soleReplica returns a replica that has committed every task of a new group once.
func soleReplica(t *testing.T, partitions int, settings ...string) (*group, *replica) {
	g := newGroup()
	g.settings = append(g.settings, settings...)
	play(t, g, "input %d", partitions)
	var names []string
	for _, partition := range g.config.Layout.Partitions() {
		names = append(names, partition.String())
	}
	play(t, g, "assign r %s", strings.Join(names, " "))
	g.replicas[0].commit()
	return g, g.replicas[0]
}

func TestTheEndOfABacklogIsCommittedAtOnceInEachTier(t *testing.T) {
	const backlog = 1 << 15
	for _, c := range []struct {
		shuffle string
		unread  int64 // offsets, of which only the last two have records
		commits int
	}{
		{"never", backlog, 1},
		{"always", backlog, 2},
		{"always", backlog - 1, 0},
	} {
		g, r := soleReplica(t, 1, "SHUFFLE="+c.shuffle)
		observe := func() {
			o := g.observation(nil)
			o.Ends[inputPartition(0)] = c.unread
			r.set.Observe(o)
			r.process()
		}
		push := func(offset int64, eventTime int) {
			value := fmt.Appendf(nil, `{"k":"a","t":%d}`, eventTime)
			event := record.Record{Value: value, Offset: offset, Time: record.NoTime}
			r.set.Push(inputPartition(0), &record.Slice{Records: []record.Record{event}}, g.now)
			r.process()
		}

		observe()
		push(c.unread-2, 1)
		if r.wantsCommit {
			t.Errorf("%+v: a commit is asked for before the end", c)
		}
		push(c.unread-1, 100)
		commits := 0
		for ; r.wantsCommit && commits < 10; commits++ {
			r.commit()
			r.process()
			if r.wantsCommit {
				t.Errorf("%+v: a commit is asked for before the one before has been observed", c)
			}
			observe()
		}

		hasResult := slices.Contains(g.printed, "result a=1 in [1, 11)")
		if commits != c.commits || hasResult != (commits > 0) {
			t.Errorf("%+v: %d commits gave %q", c, commits, g.printed)
		}
		if r.set.Ready(g.now).Attention == task.Urgent {
			t.Errorf("%+v: observations are still urgent", c)
		}
	}
}
