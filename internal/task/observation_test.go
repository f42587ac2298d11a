package task

import (
	"testing"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/engine/exchange"
)

// inputEnd is where the input ends in these tests.
const inputEnd = 10

var (
	input    = record.Partition{Topic: "in"}
	shuffled = record.Partition{Topic: "shuffle"}
	later    = record.Partition{Topic: "later"}
)

type offsets = map[record.Partition]int64

// observer returns a Set that runs no task of a group with one partition in each tier.
func observer(shuffles ...record.Partition) *Set {
	layout := Layout{Inputs: []record.Partition{input}}
	for stage, partition := range shuffles {
		layout.Shuffles = append(layout.Shuffles, NewShuffle(record.Topic{Name: partition.Topic, Partitions: 1}, stage))
	}
	return NewSet(&Config{Layout: layout})
}

func commitAt(offset int64, status Status) Commit {
	return Commit{Offset: offset, HasStatus: true, Status: status}
}

func TestASourceIsIdleOnlyWhileItsPartitionHasNothingNew(t *testing.T) {
	at := exchange.Time{Watermark: 7, EventWatermark: 5}
	commits := Commits{input: commitAt(inputEnd, Status{Time: at, Idle: true})}
	for _, c := range []struct {
		ends offsets
		idle bool
	}{
		{offsets{input: inputEnd}, true},
		{offsets{input: inputEnd + 1}, false},
		{offsets{}, false},
	} {
		s := observer(shuffled)
		s.observeGroup(commits, c.ends)
		want := sourceView{time: at, idle: c.idle, unread: !c.idle, atEnd: c.idle}
		if got := s.group.sources[0]; got != want {
			t.Errorf("with the ends %v, the source is %+v", c.ends, got)
		}
	}
}
