package report

import (
	"encoding/xml"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func run(w Workload, e Engine, s Store, o Outcome, cpuSeconds, megabytes int64) Run {
	return Run{Key: Key{Workload: w, Engine: e, Store: s}, Outcome: o, Events: 1_000_000, CPU: time.Duration(cpuSeconds) * time.Second, PeakBytes: megabytes * 1e6}
}

func TestReportOfSavedResults(t *testing.T) {
	path := filepath.Join(t.TempDir(), "results.json")
	r, err := Load(path, 1, time.Second)
	if err != nil {
		t.Fatal(err)
	}
	r.Latency[Shuffled] = Latency{Commit: 500 * time.Millisecond, P99: 1400 * time.Millisecond}
	for _, each := range []Run{
		run(Direct, Sessionizer, "", Finished, 9, 0), run(Direct, Sessionizer, "", Finished, 1, 0), // the second replaces the first
		run(Direct, Flink, Heap, Finished, 12, 0), run(Direct, Flink, RocksDB, Finished, 10, 0),
		run(Direct, Streams, Heap, Wrong, 2, 0), run(Direct, Streams, RocksDB, Finished, 25, 0),
		run(Shuffled, Sessionizer, "", Finished, 2, 0), run(Shuffled, Flink, Heap, Unfinished, 900, 0),
		run(Million, Sessionizer, "", Finished, 2, 200), run(Million, Flink, Heap, Finished, 9, 2000), run(Million, Streams, RocksDB, Unfinished, 900, 800),
	} {
		r.Put(each)
	}
	if err := r.Save(path); err != nil {
		t.Fatal(err)
	}
	if _, err := Load(path, 0.5, time.Second); err == nil {
		t.Error("results of two scales are merged")
	}
	r, err = Load(path, 1, time.Second)
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{
		"| Direct | 1,000,000 | 100,000 (10.0 ×) | | 40,000 (25.0 ×) | |",
		"| Shuffled | 500,000 | did not finish | | | |",
		"| 10.00 × | 8 × or more | met |",
		"| 10.00 × | 15 × or more | **MISSED** |",
		"| Shuffled, against Flink's windows | | 5 × or more | not measured |",
		"| 0.25 × the 800 MB of Kafka Streams' windows, RocksDB | at most 0.2 × | **MISSED** |",
		"| at most 1500 ms | met |",
		"| Kafka Streams' windows, heap | WRONG RESULTS |",
	} {
		if text := r.Markdown(); !strings.Contains(text, want) {
			t.Fatalf("%s is not in\n%s", want, text)
		}
	}
	var chart struct {
		Texts []string `xml:"text"`
	}
	if err := xml.Unmarshal([]byte(r.Chart()), &chart); err != nil || !strings.Contains(strings.Join(chart.Texts, "|"), "Direct|1,000,000|100,000|40,000|Shuffled|500,000|did not finish") {
		t.Errorf("the chart has %q: %v", chart.Texts, err)
	}
}

func TestMedian(t *testing.T) {
	rounds := []Run{run(Hot, Sessionizer, "", Finished, 3, 10), run(Hot, Sessionizer, "", Finished, 1, 30), run(Hot, Sessionizer, "", Finished, 2, 20)}
	if m := Median(rounds); m.CPU != 2*time.Second || m.LeastCPU != time.Second || m.MostCPU != 3*time.Second || m.PeakBytes != 30e6 {
		t.Errorf("the median is %#v", m)
	}
	rounds[0].Outcome = Wrong
	if Median(rounds).Outcome != Wrong {
		t.Error("a wrong round is hidden")
	}
}
