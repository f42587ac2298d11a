// Package report keeps the comparison's measurements, and shows them as tables and as a chart. Markdown
// and Chart are for the manual, and give only measurements. Targets is for developers.
package report

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"time"
)

// Workload names a query on an input.
type Workload string

// The workloads.
const (
	Direct     Workload = "direct"
	LongCommit Workload = "long-commit" // direct, with ten times the commit interval
	Shuffled   Workload = "shuffled"
	Rich       Workload = "rich"
	Nexmark    Workload = "nexmark"
	TopN       Workload = "topn"
	Hot        Workload = "hot"
	Million    Workload = "million"
	TenMillion Workload = "ten-million"
	TenTimes   Workload = "ten-times" // direct, with ten times the events
)

var workloads = []Workload{Direct, LongCommit, Shuffled, Rich, Nexmark, TopN, Hot, Million, TenMillion, TenTimes}

// Engine names what runs a workload.
type Engine string

// The engines. Each peer runs with its own windows, and with sessions written by hand on its lower-level API.
const (
	Sessionizer    Engine = "sessionizer"
	Flink          Engine = "flink"
	FlinkProcess   Engine = "flink-process"
	Streams        Engine = "streams"
	StreamsProcess Engine = "streams-process"
	Reader         Engine = "reader" // only reads the topic
)

// Store names where a peer keeps its state. Other engines have none to choose.
type Store string

// The stores.
const (
	Heap    Store = "heap"
	RocksDB Store = "rocksdb"
)

// Peers and Stores are in the order in which they run and are shown.
var (
	Peers  = []Engine{Flink, FlinkProcess, Streams, StreamsProcess}
	Stores = []Store{Heap, RocksDB}
)

// contenders are the engines that compute results.
var contenders = append([]Engine{Sessionizer}, Peers...)

// Outcome is how a run ended. Only a run that finished has figures that count.
type Outcome string

// The outcomes.
const (
	Finished   Outcome = "finished"
	Unfinished Outcome = "did not finish"
	Slower     Outcome = "slower than its other store"
	Wrong      Outcome = "WRONG RESULTS"
	Failed     Outcome = "FAILED"
)

// Key says what ran.
type Key struct {
	Workload Workload
	Engine   Engine
	Store    Store `json:",omitempty"`
}

// Run is one measurement, or the median of several.
type Run struct {
	Key
	Outcome Outcome
	Note    string `json:",omitempty"` // how far it got, or what went wrong
	Events  int

	Rounds int // the number of runs of which this is the median

	CPU       time.Duration // user and system, Redis's included
	LeastCPU  time.Duration // among the rounds
	MostCPU   time.Duration
	RedisCPU  time.Duration
	BrokerCPU time.Duration // 0 if not known
	Wall      time.Duration

	PeakBytes  int64 // the engine's resident memory
	RedisBytes int64
}

// Rate returns the events for each CPU-second.
func (r Run) Rate() float64 { return float64(r.Events) / r.CPU.Seconds() }

// Median returns the round of median CPU, with the highest peaks of memory among the rounds. If a round
// did not finish, Median returns that round.
func Median(rounds []Run) Run {
	if i := slices.IndexFunc(rounds, func(r Run) bool { return r.Outcome != Finished }); i >= 0 {
		return rounds[i]
	}

	rounds = slices.SortedFunc(slices.Values(rounds), func(a, b Run) int { return cmp.Compare(a.CPU, b.CPU) })
	median := rounds[len(rounds)/2]
	median.Rounds = len(rounds)
	median.LeastCPU = rounds[0].CPU
	median.MostCPU = rounds[len(rounds)-1].CPU
	for _, r := range rounds {
		median.PeakBytes = max(median.PeakBytes, r.PeakBytes)
		median.RedisBytes = max(median.RedisBytes, r.RedisBytes)
	}
	return median
}

// Cores is replay's wall time on one core and on two, where all outputs were the same.
type Cores struct{ One, Two time.Duration }

// Latency is the time from the event that closes a session to its committed result.
type Latency struct {
	Commit        time.Duration
	Sessions      int
	P50, P99, Max time.Duration
}

// Barrier is the mean of the bytes written to Redis for each barrier.
type Barrier struct {
	Open, Changed, Barriers int
	Bytes                   int64
}

// Barriers is the three cases of the experiment on barriers.
type Barriers struct {
	Few  Barrier
	Many Barrier // has a hundred times the open sessions of Few
	Busy Barrier // has ten times the changed sessions of Many
}

// Results is all that has been measured.
type Results struct {
	Scale   float64
	Commit  time.Duration
	Machine string
	Servers string

	Versions map[Engine]string
	Runs     []Run
	Cores    *Cores
	Latency  map[Workload]Latency
	Barriers *Barriers
}

// Load returns what a file holds, which must be of the same scale and commit interval. With no file it
// returns empty Results.
func Load(path string, scale float64, commit time.Duration) (*Results, error) {
	r := &Results{
		Scale:    scale,
		Commit:   commit,
		Versions: map[Engine]string{},
		Latency:  map[Workload]Latency{},
	}
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return r, nil
	}
	if err != nil {
		return nil, err
	}

	if err := json.Unmarshal(text, r); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if r.Scale != scale || r.Commit != commit {
		return nil, fmt.Errorf("%s was measured with -scale %g and -commit %s", path, r.Scale, r.Commit)
	}
	return r, nil
}

// Save replaces a file in one step.
func (r *Results) Save(path string) error {
	text, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return err
	}
	if err := os.WriteFile(path+".new", append(text, '\n'), 0o644); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

// Put adds a run, in place of an earlier run with the same key.
func (r *Results) Put(run Run) {
	r.Runs = slices.DeleteFunc(r.Runs, func(old Run) bool { return old.Key == run.Key })
	r.Runs = append(r.Runs, run)
}

// Get returns the run with a key, or a Run with no Outcome if there is no such run.
func (r *Results) Get(key Key) Run {
	if i := slices.IndexFunc(r.Runs, func(run Run) bool { return run.Key == key }); i >= 0 {
		return r.Runs[i]
	}
	return Run{}
}

// runsOf returns an engine's runs of a workload.
func (r *Results) runsOf(workload Workload, engine Engine) (runs []Run) {
	for _, store := range []Store{"", Heap, RocksDB} {
		if run := r.Get(Key{Workload: workload, Engine: engine, Store: store}); run.Outcome != "" {
			runs = append(runs, run)
		}
	}
	return runs
}

// best returns the run that counts for an engine: the fastest that finished, or else the first.
func (r *Results) best(workload Workload, engine Engine) (best Run) {
	for _, run := range r.runsOf(workload, engine) {
		if best.Outcome == "" || run.beats(best) {
			best = run
		}
	}
	return best
}

func (r Run) beats(other Run) bool {
	if r.Outcome != Finished {
		return false
	}
	return other.Outcome != Finished || r.CPU < other.CPU
}

// ratio returns a's rate over b's, and whether both runs finished.
func ratio(a, b Run) (float64, bool) {
	return a.Rate() / b.Rate(), a.Outcome == Finished && b.Outcome == Finished
}
