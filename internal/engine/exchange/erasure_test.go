package exchange

import (
	"slices"
	"testing"

	"github.com/sessionizer/sessionizer/internal/operator"
)

var (
	erasingShape = Shape{Sources: 1, Partitions: 3, RecordBytes: 1 << 20, Columns: []string{"key k"}}
	twoErasures  = []Erasure{{Row: 0, Subject: "a", Time: 7}, {Row: 1, Subject: "b", Time: operator.NoWatermark}}
)

func erasuresIn(t *testing.T, recordValue []byte) []Erasure {
	t.Helper()
	rows, err := NewInbox(erasingShape).Next(recordValue, 10)
	if err != nil {
		t.Fatal(err)
	}
	return rows.AppendErasures(nil)
}

func TestAnErasureGoesToItsKeysPartitionOrToAll(t *testing.T) {
	sender := NewSender(erasingShape, 0)
	sender.EraseEverywhere(twoErasures[0])
	sender.Erase(twoErasures[1], "b")
	records := NewPacker(erasingShape).Pack([]Parcel{sender.Take()}, NoTime)
	if len(records) != erasingShape.Partitions {
		t.Fatalf("there are %d records", len(records))
	}

	for _, packed := range records {
		want := twoErasures[:1]
		if packed.Partition == partitionOf("b", erasingShape.Partitions) {
			want = twoErasures
		}
		if got := erasuresIn(t, packed.Value); !slices.Equal(got, want) {
			t.Errorf("partition %d has %v, want %v", packed.Partition, got, want)
		}
	}
}
