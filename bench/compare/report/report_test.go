package report

import (
	"encoding/xml"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func run(w Workload, e Engine, s Store, o Outcome, cpuSeconds, megabytes int64) Run {
	return Run{
		Key:       Key{Workload: w, Engine: e, Store: s},
		Outcome:   o,
		Events:    1_000_000,
		CPU:       time.Duration(cpuSeconds) * time.Second,
		PeakBytes: megabytes * 1e6,
	}
}

func timed(r Run, brokerSeconds, wallSeconds int64) Run {
	r.BrokerCPU = time.Duration(brokerSeconds) * time.Second
	r.Wall = time.Duration(wallSeconds) * time.Second
	return r
}

func load(t *testing.T, path string) *Results {
	t.Helper()
	r, err := Load(path, 1, time.Second)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

// savedResults saves some measurements, and returns the path of their file.
func savedResults(t *testing.T) string {
	path := filepath.Join(t.TempDir(), "results.json")
	r := load(t, path)
	r.Latency[Shuffled] = Latency{Commit: 500 * time.Millisecond, P99: 1400 * time.Millisecond}
	r.LiveCPU = &LiveCPU{Busy: CPULoad{Service: 12 * time.Millisecond}, Idle: CPULoad{Service: 4 * time.Millisecond}}
	r.Add(run(Direct, Sessionizer, "", Finished, 9, 0))
	r.Forget(Key{Workload: Direct, Engine: Sessionizer})
	for _, each := range []Run{
		run(Direct, Sessionizer, "", Finished, 1, 0),
		run(Direct, Other, "", Finished, 2, 0),
		run(Direct, Flink, Heap, Finished, 12, 0),
		run(Direct, Flink, RocksDB, Finished, 10, 0),
		run(Direct, Streams, Heap, Wrong, 2, 0),
		run(Direct, Streams, RocksDB, Finished, 25, 0),
		timed(run(Shuffled, Sessionizer, "", Finished, 2, 0), 1, 3),
		timed(run(Shuffled, FlinkProcess, Heap, Finished, 10, 0), 2, 6),
		timed(run(Shuffled, Sessionizer, "", Finished, 1, 0), 1, 2),
		timed(run(Shuffled, Sessionizer, "", Finished, 4, 0), 1, 4),
		run(Shuffled, Flink, Heap, Unfinished, 900, 0),
		run(Million, Sessionizer, "", Finished, 2, 200),
		run(Million, Flink, Heap, Finished, 9, 2000),
		run(Million, Streams, RocksDB, Unfinished, 900, 800),
	} {
		r.Add(each)
	}
	if err := r.Save(path); err != nil {
		t.Fatal(err)
	}
	return path
}

func mentions(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%s is not in\n%s", part, text)
		}
	}
}

func TestResultsOfTwoScalesAreNotMerged(t *testing.T) {
	if _, err := Load(savedResults(t), 0.5, time.Second); err == nil {
		t.Error("results of two scales are merged")
	}
}

func TestTheManualGetsMeasurementsAndNoTargets(t *testing.T) {
	text := load(t, savedResults(t)).Markdown()
	mentions(t, text,
		"| Shuffled: 1M events | sessionizer | 500,000 | 250,000 to 1,000,000 in 3 rounds | 2.00 s | 1.00 s | "+
			"3.00 s (2.0 to 4.0) | | | | |\n| | Flink's windows | did not finish",
		"| | Flink by hand | 100,000 | one round | 10.00 s | 2.00 s | 6.00 s | 5.00 × | 4.00 × | 0.50 | |",
		"| | Flink's windows, RocksDB | 100,000 | one round | 10.00 s | | | 10.00 × | | | |",
		"| 0.25 × the 800 MB of Kafka Streams' windows, RocksDB |\n",
		"| 1400 ms; the median",
		"| Kafka Streams' windows | WRONG RESULTS |",
	)
	for _, word := range []string{"target", "MISSED", "| met", "not measured", "aim"} {
		if strings.Contains(text, word) {
			t.Errorf("%q is in\n%s", word, text)
		}
	}
}

func TestTargetsAreMetOrMissed(t *testing.T) {
	mentions(t, load(t, savedResults(t)).Targets(),
		"| Shuffled, against Flink by hand | 5.00 × | 4.4 × or more | met |",
		"| Direct, against Flink's windows | 10.00 × | 11 × or more | **MISSED** |",
		"| Shuffled, against Flink's windows | | 8 × or more | not measured |",
		"with the broker's CPU | 4.00 × | 3 × or more | met |",
		"| 0.50 × | at most 0.4 × | **MISSED** |",
		"| 200 MB | at most 180 MB | **MISSED** |",
		"| 12.0 ms, and Redis 0.0 ms | at most 13 ms | met |",
		"| 4.0 ms, and Redis 0.0 ms | at most 3 ms | **MISSED** |",
		"| Direct, against the other binary | 2.00 × | 1 × or more | met |",
		"| 0.25 × the 800 MB of Kafka Streams' windows, RocksDB | at most 0.2 × | **MISSED** |",
		"| at most 1500 ms | met |",
	)
}

func TestTheChartLabelsEachEnginesBestRun(t *testing.T) {
	var chart struct {
		Texts []string `xml:"text"`
	}
	if err := xml.Unmarshal([]byte(load(t, savedResults(t)).Chart()), &chart); err != nil {
		t.Fatal(err)
	}
	mentions(t, strings.Join(chart.Texts, "|"),
		"Shuffled|500,000|did not finish|100,000|Direct|1,000,000|100,000|40,000")
}

func TestASummaryHasEachMedianAndHidesNoWrongRound(t *testing.T) {
	r := &Results{Runs: []Run{
		timed(run(Hot, Sessionizer, "", Finished, 7, 10), 1, 5),
		timed(run(Hot, Sessionizer, "", Finished, 1, 30), 9, 9),
		timed(run(Hot, Flink, Heap, Finished, 50, 90), 9, 9),
		timed(run(Hot, Sessionizer, "", Finished, 2, 20), 2, 4),
	}}
	key := r.Runs[0].Key
	seconds := func(n int64) time.Duration { return time.Duration(n) * time.Second }
	spread := func(least, median, most int64) Spread {
		return Spread{Least: seconds(least), Median: seconds(median), Most: seconds(most)}
	}
	want := Summary{
		Key: key, Outcome: Finished, Events: 1_000_000, Rounds: 3, PeakBytes: 30e6,
		CPU: spread(1, 2, 7), BrokerCPU: spread(1, 2, 9), WithBroker: spread(4, 8, 10), Wall: spread(4, 5, 9),
	}
	if got := r.Summary(key); got != want {
		t.Errorf("the summary is %#v", got)
	}

	r.Add(run(Hot, Sessionizer, "", Finished, 4, 0))
	if got := r.Summary(key).CPU.Median; got != 3*time.Second {
		t.Errorf("the median of four rounds is %s", got)
	}
	r.Runs[1].Outcome = Wrong
	if r.Summary(key).Outcome != Wrong {
		t.Error("a wrong round is hidden")
	}
}
