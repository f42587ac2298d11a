package task

import (
	"slices"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/engine"
	"github.com/sessionizer/sessionizer/internal/engine/exchange"
)

// Layout lists the partitions that a whole group reads. Each has one task, in one of the replicas.
//
// Tasks form tiers. Tier 0 reads the input, and tier n reads the nth shuffle.
type Layout struct {
	// Inputs has the input's partitions, in the order of Sources.
	Inputs   []record.Partition
	Shuffles []Shuffle
	// Numbered is nil unless the group has read partitions that it no longer reads. It then has those and the Inputs.
	Numbered []record.Partition
}

// Sources returns every input partition that the group has read. A source's number is its index here, and stored
// state depends on it.
func (l *Layout) Sources() []record.Partition {
	if l.Numbered == nil {
		return l.Inputs
	}
	return l.Numbered
}

// senders returns the partitions of a tier by the numbers under which they feed a shuffle.
func (l *Layout) senders(tier int) []record.Partition {
	if tier == 0 {
		return l.Sources()
	}
	return l.Tier(tier)
}

// Shuffle is a topic that routes rows by key from one tier to the next.
type Shuffle struct {
	Topic     string
	Stage     int // the first stage that the receivers run
	Receivers []record.Partition
}

// NewShuffle returns the Shuffle that feeds a stage through a topic.
func NewShuffle(topic record.Topic, stage int) Shuffle {
	return Shuffle{Topic: topic.Name, Stage: stage, Receivers: topic.AllPartitions()}
}

// Partitions returns the partition of every task, tier by tier.
func (l *Layout) Partitions() []record.Partition { return slices.Concat(l.Inputs, l.Receivers()) }

// Receivers returns the partitions of all shuffles.
func (l *Layout) Receivers() (partitions []record.Partition) {
	for _, shuffle := range l.Shuffles {
		partitions = append(partitions, shuffle.Receivers...)
	}
	return partitions
}

// Shuffled reports whether there is any shuffle.
func (l *Layout) Shuffled() bool { return len(l.Shuffles) > 0 }

// TierOf returns the tier that reads a topic. That is 0 for any topic that is not a shuffle.
func (l *Layout) TierOf(topic string) int {
	return 1 + slices.IndexFunc(l.Shuffles, func(shuffle Shuffle) bool { return shuffle.Topic == topic })
}

// Tier returns the partitions that a tier reads.
func (l *Layout) Tier(tier int) []record.Partition {
	if tier == 0 {
		return l.Inputs
	}
	return l.Shuffles[tier-1].Receivers
}

// onlyRoutes reports whether a tier's tasks run no stage.
func (l *Layout) onlyRoutes(tier int) bool {
	return tier == 0 && l.Shuffled() && l.Shuffles[0].Stage == 0
}

// Stateful returns the partitions whose tasks run a stage. The others only route rows.
func (l *Layout) Stateful() []record.Partition {
	if l.onlyRoutes(0) {
		return l.Receivers()
	}
	return l.Partitions()
}

// MaxUnread returns how many offsets of a shuffle partition may be uncommitted before the sources
// pause. Each replica that writes to the partition adds two offsets or more at each barrier.
func (l *Layout) MaxUnread() int64 {
	writers := 0
	for tier := range l.Shuffles {
		writers = max(writers, len(l.Tier(tier)))
	}
	return 256 + 32*int64(writers)
}

// Shapes returns the schema and partition counts of each shuffle.
// maxRecordBytes gives the size of the largest record that a topic takes.
func (l *Layout) Shapes(job *engine.Job, maxRecordBytes func(topic string) int) (shapes []exchange.Shape) {
	for tier, shuffle := range l.Shuffles {
		sources := len(l.senders(tier))
		shapes = append(shapes, job.Shape(shuffle.Stage, sources, len(shuffle.Receivers), maxRecordBytes(shuffle.Topic)))
	}
	return shapes
}
