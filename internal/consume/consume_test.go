package consume

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sessionizer/sessionizer/internal/data/record"
)

func TestARunHidesControlRecordsButMovesPastThem(t *testing.T) {
	control := kgo.NewRecordAttrs(kgo.RecordAttrsOpts{Control: true})
	run := NewRun([]*kgo.Record{
		{Offset: 2, Value: []byte("ab"), Headers: []kgo.RecordHeader{{Key: "first"}}},
		{Offset: 5, Value: []byte("c"), Headers: []kgo.RecordHeader{{Key: "second"}}},
		{Offset: 6, Attrs: control},
		{Offset: 7, Value: []byte("d")},
		{Offset: 12, Value: []byte("beyond")},
	})
	if !run.Truncate(10) || run.Truncate(10) || run.Len() != 4 || run.Bytes() != 4 {
		t.Fatalf("up to offset 10 there are %d records of %d bytes", run.Len(), run.Bytes())
	}

	var buffer record.Buffer
	records, next := run.Peek(&buffer, 3)
	if len(records) != 2 || next != 7 || len(records[0].Headers) != 1 || records[1].Headers[0].Key != "second" {
		t.Fatalf("the first three are %+v, up to offset %d", records, next)
	}
	run.DropBefore(next)
	records, next = run.Peek(&buffer, 3)
	if len(records) != 1 || next != 8 || run.Bytes() != 1 {
		t.Errorf("the rest is %+v, up to offset %d", records, next)
	}
}

func TestOnlyAFetchThatReachesEveryEndLetsRecordsGather(t *testing.T) {
	for stable, want := range map[int64]bool{8: true, 9: false} {
		fetches := kgo.Fetches{{Topics: []kgo.FetchTopic{{Partitions: []kgo.FetchPartition{
			{LastStableOffset: stable, Records: []*kgo.Record{{Offset: 7}}},
			{LastStableOffset: 3, Records: []*kgo.Record{{Offset: 2}}},
		}}}}}
		if caughtUp(fetches) != want {
			t.Errorf("with offset 7 of %d, caught up is %v", stable, !want)
		}
	}
}

func TestAPooledSliceIsLargeEnoughAndNotMuchLarger(t *testing.T) {
	var pool slicePool[byte]
	for n := range 5000 {
		s := pool.get(n)
		if cap(s) < n || cap(s) > n+n/2 {
			t.Fatalf("a slice for %d has room for %d", n, cap(s))
		}
		pool.put(s)
	}
}
