package task

import (
	"slices"
	"testing"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/engine/exchange"
)

func TestAFloorNamesTheSameSourcesOnceOthersAreRetired(t *testing.T) {
	sources := record.Topic{Name: "in", Partitions: 4}.AllPartitions()
	layout := Layout{
		Inputs:   []record.Partition{sources[1], sources[3]},
		Numbered: sources,
		Shuffles: []Shuffle{NewShuffle(record.Topic{Name: "shuffle", Partitions: 1}, 0)},
	}
	own := exchange.Time{Watermark: 1, EventWatermark: 1}
	floored := exchange.Time{Watermark: 9, EventWatermark: 9}
	floor := newFloor(floored, []*Task{{senderNumber: 0}, {senderNumber: 3}})

	told := viewTiers(&layout, Commits{
		sources[1]: {HasStatus: true, Status: Status{Time: own, Floor: floor}},
		sources[3]: {HasStatus: true, Status: Status{Time: own}},
	})[0].told
	if !slices.Equal(told, []exchange.Time{own, floored}) {
		t.Errorf("the sources have told %v", told)
	}
}
