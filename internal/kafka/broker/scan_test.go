package broker_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/kafka/broker"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

func TestAScanEndsWhereCompactionHasRemovedTheLastRecords(t *testing.T) {
	t.Parallel()
	b := testbed.Embedded(t)
	b.CreateTopic(b.Input, 1, nil)
	b.Produce(kgo.KeyStringRecord("a", "{}"), kgo.KeyStringRecord("b", "{}"))
	b.CompactTail()
	admin, err := broker.NewAdmin(dialer(t, "BROKERS="+b.Kafka))
	testbed.Must(t, err)
	defer admin.Close()

	partition := record.Partition{Topic: b.Input}
	start, end, err := admin.Bounds(t.Context(), partition)
	testbed.Must(t, err)
	var keys []string
	testbed.Must(t, admin.Scan(t.Context(), partition, start, end, func(records []record.Record) bool {
		for _, r := range records {
			keys = append(keys, string(r.Key))
		}
		return true
	}))
	testbed.SameLines(t, keys, []string{"a", "b"})

	if _, found, err := admin.First(t.Context(), partition, 2, end-1); found || err != nil {
		t.Errorf("within the gap, found is %v: %v", found, err)
	}
	if first, found, err := admin.First(t.Context(), partition, 1, end); !found || first.Offset != 1 {
		t.Errorf("the first record from offset 1 is %+v, %v", first, err)
	}
}
