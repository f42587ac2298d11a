// Package report keeps the comparison's measurements, and shows them as tables and as a chart. Markdown
// and Chart are for the manual, and give only measurements. Targets is for developers.
package report

import (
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
	Shuffled   Workload = "shuffled"
	Direct     Workload = "direct"
	Rich       Workload = "rich"
	TopN       Workload = "topn"
	Million    Workload = "million"
	Five       Workload = "five" // shuffled, from batches of five records
	Nexmark    Workload = "nexmark"
	Hot        Workload = "hot"
	LongCommit Workload = "long-commit" // direct, with ten times the commit interval
	Short      Workload = "short"       // direct, with a tenth of the events
	TenMillion Workload = "ten-million"

	// These are the direct workload in each format, and with its key from a WebAssembly function.
	JSON     Workload = "json"
	Avro     Workload = "avro"
	Protobuf Workload = "protobuf"
	Function Workload = "function"
)

// workloads are in the order in which they are shown.
var workloads = []Workload{
	Shuffled, Direct, Rich, TopN, Million, Five, Nexmark, Hot, LongCommit, Short, TenMillion,
	JSON, Avro, Protobuf, Function,
}

// Engine names what runs a workload.
type Engine string

// The engines. Each peer runs with its own windows, and with sessions written by hand on its lower-level API.
const (
	Sessionizer    Engine = "sessionizer"
	Flink          Engine = "flink"
	FlinkProcess   Engine = "flink-process"
	FlinkSQL       Engine = "flink-sql"
	Streams        Engine = "streams"
	StreamsProcess Engine = "streams-process"
	Other          Engine = "other"  // another binary of sessionizer
	Reader         Engine = "reader" // only reads the topic
)

// Store names where a peer keeps its state. Other engines have none to choose.
type Store string

// The stores.
const (
	Heap    Store = "heap"
	RocksDB Store = "rocksdb"
)

// Peers are in the order in which they run and are shown.
var Peers = []Engine{Flink, FlinkProcess, FlinkSQL, Streams, StreamsProcess}

// engines are in the order in which they are shown.
var engines = slices.Concat([]Engine{Sessionizer, Other}, Peers, []Engine{Reader})

// Outcome is how a run ended. Only a run that finished has figures that count.
type Outcome string

// The outcomes.
const (
	Finished   Outcome = "finished"
	Unfinished Outcome = "did not finish"
	Wrong      Outcome = "WRONG RESULTS"
	Failed     Outcome = "FAILED"
)

// Key says what ran.
type Key struct {
	Workload Workload
	Engine   Engine
	Store    Store `json:",omitempty"`
}

// Run is one round of an engine on a workload.
type Run struct {
	Key
	Outcome Outcome
	Note    string `json:",omitempty"` // how far it got, or what went wrong
	Events  int

	CPU       time.Duration // user and system, Redis's included
	RedisCPU  time.Duration
	BrokerCPU time.Duration // 0 if not known
	Wall      time.Duration
	StartUp   time.Duration `json:",omitempty"` // of sessionizer, which Wall leaves out

	PeakBytes  int64 // the engine's resident memory
	RedisBytes int64
}

// Cores is replay's wall time on one core and on two, where all outputs were the same.
type Cores struct{ One, Two time.Duration }

// CPULoad is the CPU that is taken in each second.
type CPULoad struct{ Service, Redis time.Duration }

// LiveCPU is the load at 1,000 events a second, and with no events.
type LiveCPU struct{ Busy, Idle CPULoad }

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
	LiveCPU  *LiveCPU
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

// Add keeps one more round.
func (r *Results) Add(run Run) { r.Runs = append(r.Runs, run) }

// Forget drops the rounds with a key, which is being measured again.
func (r *Results) Forget(key Key) {
	r.Runs = slices.DeleteFunc(r.Runs, func(run Run) bool { return run.Key == key })
}
