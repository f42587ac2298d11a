package resume

import (
	"slices"
	"testing"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/kafka/broker"
	"github.com/sessionizer/sessionizer/internal/statestore"
	"github.com/sessionizer/sessionizer/internal/task"
)

func TestAReceiverIsOldUntilThisReleaseHasCommittedIt(t *testing.T) {
	old := statestore.Pointer{First: 1, Last: 1, PipelineID: statestore.PipelineID{Plan: "0123abcd"}}
	old.Chunks = 1
	upgraded := old
	upgraded.PipelineID = statestore.NewPipelineID("out", load(t).Job.Plan)

	receivers := record.Topic{Name: "g-shuffle", Partitions: 4}.AllPartitions()
	topology := Topology{
		Layout: task.Layout{Shuffles: []task.Shuffle{{Receivers: receivers}}},
		Claims: Claims{receivers[0]: upgraded},
	}
	expect := func(commits *task.Commits, want ...int32) {
		t.Helper()
		if got := topology.OldReceivers(0, commits); !slices.Equal(got, want) {
			t.Errorf("the old receivers are %v, want %v", got, want)
		}
	}
	expect(nil)

	topology.Claims[receivers[1]] = old
	topology.Claims[receivers[2]] = old
	expect(nil, 1, 2, 3)
	expect(&task.Commits{
		receivers[1]: TaskCommit(broker.Commit{Metadata: upgraded.String()}),
		receivers[2]: TaskCommit(broker.Commit{Metadata: old.String()}),
	}, 2, 3)
}
