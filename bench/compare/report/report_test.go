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
	for _, each := range []Run{
		run(Direct, Sessionizer, "", Finished, 9, 0),
		run(Direct, Sessionizer, "", Finished, 1, 0), // This run replaces the first.
		run(Direct, Flink, Heap, Finished, 12, 0),
		run(Direct, Flink, RocksDB, Finished, 10, 0),
		run(Direct, Streams, Heap, Wrong, 2, 0),
		run(Direct, Streams, RocksDB, Finished, 25, 0),
		run(Shuffled, Sessionizer, "", Finished, 2, 0),
		run(Shuffled, Flink, Heap, Unfinished, 900, 0),
		run(Million, Sessionizer, "", Finished, 2, 200),
		run(Million, Flink, Heap, Finished, 9, 2000),
		run(Million, Streams, RocksDB, Unfinished, 900, 800),
	} {
		r.Put(each)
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
		"| Direct | 1,000,000 | 100,000 (10.0 ×) | | 40,000 (25.0 ×) | |",
		"| Shuffled | 500,000 | did not finish | | | |",
		"| 0.25 × the 800 MB of Kafka Streams' windows, RocksDB |\n",
		"| 1400 ms; the median",
		"| Kafka Streams' windows, heap | WRONG RESULTS |",
	)
	for _, word := range []string{"target", "MISSED", "| met", "not measured", "aim"} {
		if strings.Contains(text, word) {
			t.Errorf("%q is in\n%s", word, text)
		}
	}
}

func TestTargetsAreMetOrMissed(t *testing.T) {
	mentions(t, load(t, savedResults(t)).Targets(),
		"| 10.00 × | 8 × or more | met |",
		"| 10.00 × | 15 × or more | **MISSED** |",
		"| Shuffled, against Flink's windows | | 5 × or more | not measured |",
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
	mentions(t, strings.Join(chart.Texts, "|"), "Direct|1,000,000|100,000|40,000|Shuffled|500,000|did not finish")
}

func TestTheMedianKeepsTheExtremesAndHidesNoWrongRound(t *testing.T) {
	rounds := []Run{
		run(Hot, Sessionizer, "", Finished, 3, 10),
		run(Hot, Sessionizer, "", Finished, 1, 30),
		run(Hot, Sessionizer, "", Finished, 2, 20),
	}
	want := rounds[2]
	want.Rounds = 3
	want.LeastCPU = time.Second
	want.MostCPU = 3 * time.Second
	want.PeakBytes = 30e6
	if got := Median(rounds); got != want {
		t.Errorf("the median is %#v", got)
	}

	rounds[0].Outcome = Wrong
	if Median(rounds).Outcome != Wrong {
		t.Error("a wrong round is hidden")
	}
}
