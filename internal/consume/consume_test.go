package consume

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

func TestIdleness(t *testing.T) {
	// A script has a step for each second: e for confirmed at the end, x for not
	// (lag or an outage), r for records and then confirmed, and . for no answer.
	for script, wantSeconds := range map[string]int{
		"eeee": 0, "eeeee": 1, "eeeeeeee": 4, "eeereeee": 1, "eeeeexeeee": 1, "xxxxxxxx": 0, "eeeee..e": 4, "eeeee......eeee": 1,
	} {
		idleness := NewIdleness(3 * time.Second)
		idle := time.Duration(0)
		for second, step := range script {
			now := time.Unix(int64(second), 0)
			if step == 'r' {
				idleness.Arrived(now)
			}
			if step != '.' {
				idle += idleness.Observe(now, step != 'x')
			}
		}
		if idle != time.Duration(wantSeconds)*time.Second {
			t.Errorf("%s is idle for %v, want %d s", script, idle, wantSeconds)
		}
	}
}

func TestATimeoutOfZeroIsNeverIdle(t *testing.T) {
	idleness := NewIdleness(0)
	if idle := idleness.Observe(time.Unix(1, 0), true) + idleness.Observe(time.Unix(2, 0), true); idle != 0 {
		t.Errorf("idle for %v", idle)
	}
}

func TestQueueStepsOverHolesAndStopsAtItsEnd(t *testing.T) {
	q := NewQueue(0, 10)
	q.Push([]*kgo.Record{{Offset: 2}, {Offset: 5}, {Offset: 6}, {Offset: 12}})
	var b Batch
	for _, step := range []struct {
		peeked, processed int
		position          int64
	}{{2, 0, 0}, {2, 1, 3}, {2, 2, 10}, {0, 0, 10}} {
		q.Peek(&b, 2)
		q.Pop(&b, step.processed)
		if len(b.Records) != step.peeked || q.Position() != step.position {
			t.Fatalf("peeked %d records and is at %d, want %+v", len(b.Records), q.Position(), step)
		}
	}
}

func TestOnlyAFetchThatReachesEveryEndLetsRecordsGather(t *testing.T) {
	for stable, want := range map[int64]bool{8: true, 9: false} {
		fetches := kgo.Fetches{{Topics: []kgo.FetchTopic{{Partitions: []kgo.FetchPartition{
			{LastStableOffset: stable, Records: []*kgo.Record{{Offset: 7}}}, {LastStableOffset: 3, Records: []*kgo.Record{{Offset: 2}}},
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
