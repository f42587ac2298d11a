package input

import (
	"bytes"
	"testing"
	"time"

	"github.com/sessionizer/sessionizer/bench/internal/rig"
	"github.com/sessionizer/sessionizer/internal/tools/clickstream"
)

func TestTimes(t *testing.T) {
	if 30*time.Minute%tick == 0 || 10*time.Second%tick == 0 {
		t.Error("two events can be exactly a gap apart")
	}
	for name, s := range map[string]Stream{"clicks": Clicks(3000, 1000), "hot": Hot(3000), "crowd": Crowd(3000, 1500), "bids": Bids(3000)} {
		var latest time.Time
		for e := range s.Events {
			if !latest.IsZero() && (latest.Sub(e.Time)%tick != 0 || latest.Sub(e.Time) > 2*time.Second) || !bytes.Contains(e.Value, []byte(e.Time.Format(clickstream.TimeLayout))) {
				t.Fatalf("%s: after %s comes %s: %s", name, latest, e.Time, e.Value)
			}
			if e.Time.After(latest) {
				latest = e.Time
			}
		}
	}
}

func TestClosersReachEveryPartition(t *testing.T) {
	reached := map[int]bool{}
	for _, e := range Hot(3000).Closers(rig.Start) {
		reached[rig.PartitionOf(e.Key)] = true
	}
	if len(reached) != rig.Partitions {
		t.Errorf("they reach only %v", reached)
	}
}
