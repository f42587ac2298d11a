package input

import (
	"bytes"
	"testing"
	"time"

	"github.com/sessionizer/sessionizer/bench/internal/rig"
	"github.com/sessionizer/sessionizer/internal/tools/clickstream"
)

func TestTimesAreMultiplesOfTheTickAndNearlyInOrder(t *testing.T) {
	if 30*time.Minute%tick == 0 || 10*time.Second%tick == 0 {
		t.Error("two events can be exactly a gap apart")
	}
	streams := map[string]Stream{
		"clicks": Clicks(3000, 1000),
		"hot":    Hot(3000, 1000),
		"crowd":  Crowd(3000, 1500),
		"bids":   Bids(3000, 1000),
	}
	for name, s := range streams {
		var latest time.Time
		for e := range s.Events {
			if !bytes.Contains(e.Value, []byte(e.Time.Format(clickstream.TimeLayout))) {
				t.Fatalf("%s: the time %s is not in %s", name, e.Time, e.Value)
			}
			if latest.IsZero() {
				latest = e.Time
			}
			if behind := latest.Sub(e.Time); behind%tick != 0 || behind > 2*time.Second {
				t.Fatalf("%s: after %s comes %s", name, latest, e.Time)
			}
			if e.Time.After(latest) {
				latest = e.Time
			}
		}
	}
}

func TestClosingEventsReachEveryPartition(t *testing.T) {
	reached := map[int]bool{}
	for _, e := range Hot(3000, 1000).ClosingEvents(rig.Start) {
		reached[rig.PartitionOf(e.Key)] = true
	}
	if len(reached) != rig.Partitions {
		t.Errorf("they reach only %v", reached)
	}
}
