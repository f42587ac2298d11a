package telemetry

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/engine"
	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/pipeline"
	"github.com/sessionizer/sessionizer/internal/service/status"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

func load(t *testing.T, settings ...string) *pipeline.Pipeline {
	t.Helper()
	cfg, _, err := pipeline.Load(testbed.Environ(settings...))
	testbed.Must(t, err)
	return cfg
}

func listen(t *testing.T, settings ...string) *Server {
	t.Helper()
	server, err := Listen(load(t, append(settings, "HTTP_ADDR=127.0.0.1:0")...))
	testbed.Must(t, err)
	t.Cleanup(server.Close)
	return server
}

func get(t *testing.T, server *Server, path string) (code int, body string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+server.Address()+path, nil)
	testbed.Must(t, err)
	response, err := http.DefaultClient.Do(request)
	testbed.Must(t, err)
	defer response.Body.Close()

	content, err := io.ReadAll(response.Body)
	testbed.Must(t, err)
	return response.StatusCode, string(content)
}

// wantSamples checks for whole lines of /metrics, which it takes without the prefix of their names.
func wantSamples(t *testing.T, server *Server, samples ...string) {
	t.Helper()
	_, metrics := get(t, server, "/metrics")
	for _, sample := range samples {
		if !strings.Contains(metrics, "\nsessionizer_"+sample+"\n") {
			t.Errorf("/metrics lacks %s", sample)
		}
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got the error %v, want %q", err, text)
	}
}

func TestCommitsAddUpInTheMetricsAndOnThePage(t *testing.T) {
	server := listen(t)
	wantSamples(t, server, `records_total{outcome="applied"} 0`, `rejected_records_total{reason="bad_time"} 0`)

	loss := record.Losses[0]
	for range 2 {
		stats := new(status.CommitStats)
		stats.Reject(record.Partition{Topic: "in"}, 7, record.Rejection{Reason: record.BadTime})
		stats.Warn(loss)
		server.Committed(status.Commit{
			Frozen:  time.UnixMilli(99_750),
			Done:    time.Unix(100, 0),
			Counts:  engine.Counts{engine.Applied: 5},
			Results: 3,
			Stats:   stats,
		})
	}

	wantSamples(t, server,
		`commits_total 2`,
		`results_total 6`,
		`records_total{outcome="applied"} 10`,
		`rejected_records_total{reason="bad_time"} 2`,
		`unusable_values_total{reason="`+string(loss)+`"} 2`,
		`barrier_duration_seconds_sum 0.5`,
		`last_commit_timestamp_seconds 100`,
	)
	_, report := get(t, server, "/status")
	testbed.Mentions(t, report, `"applied":10`, `"results":6`)
}

func TestEachTotalHasAGaugeOfItsOwn(t *testing.T) {
	server := listen(t)
	server.Metrics.SetTotals(Totals{
		Size: operator.Size{
			Open:    2,
			Closed:  3,
			Waiting: 4,
			Keys:    5,
		},
		Tasks:        6,
		SeenIDs:      7,
		ShuffleRows:  8,
		ShuffleBytes: 9,
		StateBytes:   10,
		MemoryLimit:  11,
		MemoryShort:  true,
		BarrierAge:   12 * time.Second,
	})
	wantSamples(t, server,
		"open_windows 2", "closed_windows 3", "waiting_events 4", "running_keys 5", "tasks 6", "dedup_ids 7",
		"shuffle_pending_rows 8", "shuffle_pending_bytes 9", "state_bytes 10", "memory_limit_bytes 11",
		"memory_short 1", "kafka_reachable 0", "barrier_age_seconds 12",
	)
}

func TestAPartitionsSeriesGoWhenItIsForgotten(t *testing.T) {
	server := listen(t)
	kept := record.Partition{Topic: "in", Number: 1}
	lost := record.Partition{Topic: "in", Number: 2}
	for _, partition := range []record.Partition{kept, lost} {
		server.Metrics.SetLag(partition, 40)
		server.Metrics.SetWatermark(partition, 95e6, time.Unix(100, 0))
		server.Metrics.SetFlow(partition, Flow{
			Records: 2,
			Bytes:   300,
			Paused:  true,
		})
	}
	server.Metrics.Forget(lost)

	const labels = `{partition="1",topic="in"}`
	wantSamples(t, server,
		"lag_records"+labels+" 40",
		"watermark_timestamp_seconds"+labels+" 95",
		"watermark_delay_seconds"+labels+" 5",
		"queue_records"+labels+" 2",
		"queue_bytes"+labels+" 300",
		"partition_paused"+labels+" 1",
		"partition_idle"+labels+" 0",
		"partition_holding_time"+labels+" 0",
	)
	if _, metrics := get(t, server, "/metrics"); strings.Contains(metrics, `partition="2"`) {
		t.Errorf("a series is left of the forgotten partition:\n%s", metrics)
	}
}

func TestAReplicaIsHealthyUntilItsMainLoopStalls(t *testing.T) {
	server := listen(t)
	testbed.Must(t, Probe(t.Context(), server.Address(), false))

	server.lastHeartbeat.Store(new(time.Now().Add(-stalledAfter)))
	wantError(t, Probe(t.Context(), server.Address(), false), "answers 503: the main loop has stalled")

	server.Heartbeat()
	testbed.Must(t, Probe(t.Context(), server.Address(), false))
}

func TestAReplicaIsReadyOnlyOnceItSaysSo(t *testing.T) {
	server := listen(t)
	wantError(t, Probe(t.Context(), server.Address(), true), "answers 503: not in the group")
	wantSamples(t, server, "ready 0")

	server.SetReady(true)
	testbed.Must(t, Probe(t.Context(), server.Address(), true))
	wantSamples(t, server, "ready 1")
}

func TestAProbeFollowsNoRedirect(t *testing.T) {
	routes := http.NewServeMux()
	routes.Handle("/healthz", http.RedirectHandler("/elsewhere", http.StatusFound))
	routes.HandleFunc("/elsewhere", func(http.ResponseWriter, *http.Request) {})
	other := httptest.NewServer(routes)
	defer other.Close()

	wantError(t, Probe(t.Context(), other.Listener.Addr().String(), false), "answers 302")
}

func TestProfilesAreServedOnlyIfAskedFor(t *testing.T) {
	for setting, want := range map[string]int{"PPROF=true": http.StatusOK, "PPROF=false": http.StatusNotFound} {
		if code, _ := get(t, listen(t, setting), "/debug/pprof/"); code != want {
			t.Errorf("with %s: got %d, want %d", setting, code, want)
		}
	}
}

func TestAnAddressInUseNamesTheSetting(t *testing.T) {
	_, err := Listen(load(t, "HTTP_ADDR="+listen(t).Address()))
	wantError(t, err, "SESSIONIZER_HTTP_ADDR chooses another address")
}
