package resume

import (
	"errors"
	"fmt"
	"slices"

	"github.com/sessionizer/sessionizer/internal/base/retry"
	"github.com/sessionizer/sessionizer/internal/config"
	"github.com/sessionizer/sessionizer/internal/data/record"
)

// ErrOutgrown means that partitions have been added to a shuffled input since the topology was read.
// The replica must commit, and start again with a new topology.
var ErrOutgrown = errors.New("the input has grown")

// TakesAddedPartitions reports whether the input may grow without the user's word. That is so if the input is
// shuffled before any stage, since it then makes no difference which partition an event is in.
func (t *Topology) TakesAddedPartitions() bool {
	return t.Layout.Shuffled() && t.Layout.Shuffles[0].Stage == 0
}

// IsGrowing reports whether the topology takes added partitions, and has some whose tasks have yet to run.
func (t *Topology) IsGrowing() bool {
	return t.TakesAddedPartitions() && !t.IsChanging() && slices.ContainsFunc(t.Unclaimed, t.wasAdded)
}

// wasAdded reports whether an input partition came after its group had begun. A group's first
// sources have the first partitions of the journal, and its receivers have the next.
func (t *Topology) wasAdded(partition record.Partition) bool {
	if !t.Layout.Shuffled() || t.Layout.TierOf(partition.Topic) > 0 {
		return false
	}
	return slices.ContainsFunc(t.Layout.Tier(1), func(receiver record.Partition) bool {
		return t.journalPartitions[receiver] < t.journalPartitions[partition]
	})
}

// AcceptAddedPartitions is Accept for partitions that were added to the input.
func (p Policy) AcceptAddedPartitions(description string) error {
	if p.Topology.TakesAddedPartitions() {
		return nil
	}
	return p.Accept(config.AddedPartitions, description)
}

// outgrown returns why a running replica cannot go on with an input that has more partitions than its topology.
func (p Policy) outgrown(description string) error {
	if p.Topology.TakesAddedPartitions() {
		return retry.Fatal(ErrOutgrown)
	}
	return refuse(config.AddedPartitions, description)
}

// PartitionsAdded describes the change config.AddedPartitions.
func PartitionsAdded(topic string) string {
	return fmt.Sprintf("partitions were added to topic %s, and the state belongs to the former ones", topic)
}
