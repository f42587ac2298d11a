package service_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sessionizer/sessionizer/internal/testbed"
)

type partitionStatus struct {
	Topic     string
	Partition int32
	Local     bool
	Offset    int64
	Watermark string
}

type statusReport struct {
	Time struct {
		HeldBy      partitionStatus `json:"held_by"`
		Reason      string
		Explanation string
	}
	Partitions []partitionStatus
	Sessions   []struct{ Key, Result string }
	Rejects    []struct {
		Reason        string
		Count, Offset int
	}
}

func (r *replica) status() (report statusReport) {
	r.t.Helper()
	_, body := r.get("/status")
	testbed.Must(r.t, json.Unmarshal([]byte(body), &report))
	return report
}

func (r *replica) awaitHolder(reason string) {
	r.t.Helper()
	testbed.Eventually(r.t, "the input holds time back as "+reason, func() bool {
		got := r.status().Time
		return got.Reason == reason && strings.HasSuffix(got.HeldBy.Topic, "-in")
	})
}

func TestEveryReplicaNamesThePartitionThatHoldsTimeBack(t *testing.T) {
	for _, shuffle := range []string{"never", "always"} {
		t.Run(shuffle, func(t *testing.T) {
			testbed.Both(t, func(t *testing.T, b *testbed.Bed) {
				b.CreateTopic(b.Input, 2, keptForever)
				produceTo(b, b.Input, 0, at("a", time.Minute))
				produceTo(b, b.Input, 1, at("b", 0), at("b", time.Second))
				settings := []string{"SHUFFLE=" + shuffle, "IDLE_TIMEOUT=0", "WATERMARK_DELAY=0"}
				replicas := []*replica{start(b, forever, settings...), start(b, forever, settings...)}
				series := fmt.Sprintf(`{partition="1",topic=%q}`, b.Input)
				testbed.Eventually(t, "both agree, and one owns it", func() bool {
					owners := 0
					for _, r := range replicas {
						got := r.status()
						held := got.Time.HeldBy
						want := partitionStatus{Topic: b.Input, Partition: 1, Local: held.Local, Offset: 2}
						want.Watermark = "2025-01-01T00:00:01Z"
						shared := slices.ContainsFunc(got.Partitions, func(p partitionStatus) bool { return p.Local })
						if !shared || got.Time.Reason != "quiet" ||
							held != want {
							return false
						}
						if held.Local && r.metric("partition_holding_time"+series) == 1 &&
							r.metric("watermark_delay_seconds"+series) > 86400 {
							owners++
						}
					}
					return owners == 1
				})
				for _, r := range replicas {
					if r.metric("rebalances_total") < 1 || r.metric("kafka_reachable") != 1 {
						t.Error("a replica has counted no rebalance, or cannot reach Kafka")
					}
				}
			})
		})
	}
}

func TestTheStatusShowsOnlyWhatIsCommittedAndNamesAnOutage(t *testing.T) {
	t.Parallel()
	b := testbed.Embedded(t)
	b.CreateTopic(b.Input, 1, keptForever)
	r := start(b, forever, "STATUS_SESSIONS=true", "IDLE_TIMEOUT=0").awaitReady()
	b.FakeRedis.SetError("LOADING")
	b.Produce(at("a", 0), kgo.KeyStringRecord("a", "oops"), at("b", time.Hour))
	r.awaitHolder("commit_stuck")
	if got := r.status(); len(got.Sessions)+len(got.Rejects) > 0 {
		t.Errorf("before the commit: %+v", got)
	}
	if age := r.metric("barrier_age_seconds"); age < 4 {
		t.Errorf("the stuck barrier is %v s old", age)
	}
	b.FakeRedis.SetError("")
	r.awaitMetric(`rejected_records_total{reason="invalid_json"}`, 1)
	r.awaitMetric("barrier_age_seconds", 0)
	testbed.Eventually(t, "the session shows", func() bool { return len(r.status().Sessions) > 0 })
	if got := r.status(); len(got.Sessions) != 1 || got.Sessions[0].Result != b.Values(b.Output)[0] ||
		fmt.Sprint(got.Rejects) != "[{invalid_json 1 1}]" {
		t.Errorf("after it: %+v", got)
	}
	if r.metric("ready") != 1 || r.metric("last_commit_timestamp_seconds") < float64(epoch.Unix()) ||
		r.metric(`rejected_records_total{reason="late"}`) != 0 {
		t.Error("a gauge is wrong")
	}
	b.FakeKafka.Close()
	r.awaitHolder("unreachable")
	r.awaitMetric("kafka_reachable", 0)
}

func TestKafkaIsNotBlamedForAStartWithoutRedis(t *testing.T) {
	t.Parallel()
	b := testbed.Embedded(t)
	b.CreateTopic(b.Input, 1, keptForever)
	b.FakeRedis.SetError("LOADING")
	r := start(b, forever)
	r.awaitMetric("kafka_reachable", 1)
	if r.metric("ready") != 0 {
		t.Error("it is ready without Redis")
	}
	b.FakeRedis.SetError("")
	r.awaitReady().stop()
}

func TestBrokersThatHangAreUnreachable(t *testing.T) {
	t.Parallel()
	b := testbed.Embedded(t)
	b.CreateTopic(b.Input, 1, keptForever)
	r := start(b, forever).awaitReady()
	thawed := make(chan struct{})
	thaw := sync.OnceFunc(func() { close(thawed) })
	defer thaw()
	b.FakeKafka.ControlKey(int16(kmsg.ListOffsets), func(kmsg.Request) (kmsg.Response, error, bool) {
		b.FakeKafka.SleepControl(func() { <-thawed })
		return nil, nil, false
	})
	r.awaitLog("keep their answers waiting")
	r.awaitHolder("unreachable")
	r.awaitMetric("kafka_reachable", 0)
	thaw()
	r.awaitMetric("kafka_reachable", 1)
}

func TestLookingKeysUpChangesNoResult(t *testing.T) {
	t.Parallel()
	b := testbed.Embedded(t)
	b.CreateTopic(b.Input, 3, keptForever)
	records := clicks(3000)
	r := start(b, forever, with(clickJob, "STATUS_SESSIONS=true")...).awaitReady()
	found := 0
	for part := range slices.Chunk(records, 100) {
		b.Produce(part...)
		code, body := r.get("/status/key?key=" + url.QueryEscape(string(part[0].Key)))
		found += strings.Count(body, `"status":"open"`)
		if code != http.StatusOK || !strings.Contains(body, `"searched":3,"partitions":3`) {
			t.Fatalf("%d: %s", code, body)
		}
	}
	r.stop()
	start(b, flush, clickJob...).finish()
	testbed.SameLines(t, b.Values(b.Output), replayed(t, records))
	if found == 0 {
		t.Error("no lookup found a session")
	}
}
