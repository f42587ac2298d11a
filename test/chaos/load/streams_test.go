package load

import (
	"encoding/json"
	"reflect"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sessionizer/sessionizer/test/chaos/oracle"
)

var shape = Shape{Seed: 1, Rate: 100, Partitions: 6}

type fields struct {
	User   int64 `json:"user"`
	Millis int64 `json:"ts"`
}

// fieldsOf returns a record's fields, and whether the record can raise a watermark.
func fieldsOf(r *kgo.Record) (f fields, ok bool) {
	err := json.Unmarshal(r.Value, &f)
	return f, err == nil && f.Millis > longAgo.UnixMilli()
}

func TestVisitsAreRepeatable(t *testing.T) {
	stream := shape.Visits(Mix{Straggle: time.Second, Scouts: true, FastDevice: true, Monitors: true}, 500)
	for n := range int64(2000) {
		if first := stream(n); !reflect.DeepEqual(first, stream(n)) {
			t.Fatalf("record %d differs from one call to the next", n)
		}
	}
}

func TestEachPartitionHasAMonitorThatNeverPauses(t *testing.T) {
	stream := shape.Visits(Mix{Monitors: true}, 0)
	latest := map[int32]int64{}
	for n := range shape.Events(time.Minute) {
		r := stream(n)
		f, ok := fieldsOf(r)
		if !ok || f.User < firstMonitor {
			continue
		}
		if last, seen := latest[r.Partition]; seen && f.Millis-last >= oracle.Gap.Milliseconds() {
			t.Fatalf("the monitor of partition %d pauses before event %d", r.Partition, n)
		}
		latest[r.Partition] = f.Millis
	}
	if len(latest) != int(shape.Partitions) {
		t.Errorf("%d partitions have a monitor", len(latest))
	}
}

func TestAMutedPartitionGetsOnlyNoise(t *testing.T) {
	const partition = 2
	f := &Feeder{Shape: shape, Stream: shape.Visits(Mix{}, 0)}
	tenSeconds := func() (records, events int) {
		for _, r := range f.take(f.Events(10 * time.Second)) {
			if r.Partition != partition {
				continue
			}
			records++
			if _, ok := fieldsOf(r); ok {
				events++
			}
		}
		return records, events
	}

	unmute := f.Mute(partition)
	if records, events := tenSeconds(); events > 0 || records < 5 || records > 10 {
		t.Errorf("the muted partition gets %d records, of which %d are events", records, events)
	}
	unmute()
	if _, events := tenSeconds(); events < 100 {
		t.Errorf("the partition then gets only %d events", events)
	}
}
