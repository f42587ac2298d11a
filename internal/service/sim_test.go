package service

import (
	"encoding/json"
	"flag"
	"fmt"
	"log/slog"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/kafka/broker"
	"github.com/sessionizer/sessionizer/internal/pipeline"
	"github.com/sessionizer/sessionizer/internal/service/telemetry"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

var (
	simSchedules = flag.Int("sim-schedules", 2000, "how many schedules of faults the simulation runs")
	simFirstSeed = flag.Int("sim-seed", 0, "the first schedule's seed")
)

const (
	simPartitions = 2
	simEvents     = 24 // in each
	simGap        = 10 * time.Second
)

// simSetups returns those of the direct and the shuffled path, each with and without the backup.
func simSetups(t *testing.T) (all []*setup) {
	cores := runtime.GOMAXPROCS(1) // or workers would race for a barrier's room
	t.Cleanup(func() { runtime.GOMAXPROCS(cores) })
	plain, _, err := pipeline.Load(testbed.Environ("HTTP_ADDR=127.0.0.1:0"))
	testbed.Must(t, err)
	server, err := telemetry.Listen(plain)
	testbed.Must(t, err)
	t.Cleanup(server.Close)
	for i := range 4 {
		cfg, _, err := pipeline.Load(testbed.Environ("GROUP=g", "INPUT_TOPICS=in", "OUTPUT_TOPIC=out", "GAP="+simGap.String(), "WATERMARK_DELAY=0",
			"MAX_FUTURE=0", "ACCEPT=offsets", fmt.Sprint("STATE_BACKUP=", i < 2)))
		testbed.Must(t, err)
		// With so little room, barriers fill up and a base takes several.
		s := &setup{Options: Options{Logger: slog.New(slog.DiscardHandler), Telemetry: server}, cfg: cfg, room: 8 << 10}
		var l layout
		l.add(record.Topic{Name: "in", Partitions: simPartitions})
		l.inputs = l.tasks
		if i%2 == 1 {
			l.addShuffle(record.Topic{Name: cfg.ShuffleTopic(0), Partitions: simPartitions}, 0)
		}
		s.setLayout(l)
		s.setShapes(func(string) int { return math.MaxInt32 })
		all = append(all, s)
	}
	return all
}

type simResult struct {
	Key    string
	Events int
	Window struct{ Start, End time.Time }
}

// fill writes the input, and returns its sessions. The keys are long so that deltas soon call for a base.
func (w *simWorld) fill() map[simResult]bool {
	start := time.Date(1999, 1, 1, 0, 0, 0, 0, time.UTC)
	times := map[string][]time.Time{}
	for _, p := range w.layout.inputs {
		at := start
		l := w.kafka.logs[p]
		for range simEvents {
			key := fmt.Sprint(strings.Repeat("k", 1500), w.random.IntN(4))
			if !w.layout.shuffled() {
				key += p.String()
			}
			at = at.Add(time.Duration(w.random.IntN(6)) * time.Second)
			l.add(kgo.Record{Key: []byte(key), Value: []byte("{}"), Timestamp: at}, nil)
			times[key] = append(times[key], at)
		}
		l.add(kgo.Record{Key: []byte("closes the others"), Value: []byte("{}"), Timestamp: start.Add(time.Hour)}, nil)
	}
	sessions := map[simResult]bool{}
	for key, all := range times {
		slices.SortFunc(all, time.Time.Compare)
		for first, i := 0, 0; i < len(all); i++ {
			if end := all[i].Add(simGap); i+1 == len(all) || !all[i+1].Before(end) {
				s := simResult{Key: key, Events: i + 1 - first}
				s.Window.Start = all[first]
				s.Window.End = end
				first = i + 1
				sessions[s] = true
			}
		}
	}
	return sessions
}

// check takes the results that have been committed out of those that are due.
func (w *simWorld) check(due map[simResult]bool) {
	for _, text := range w.kafka.results {
		var result simResult
		if err := json.Unmarshal([]byte(text), &result); err != nil || !due[result] {
			w.fail("a result is wrong or repeated: %s", strings.ReplaceAll(text, "kk", ""))
		}
		delete(due, result)
	}
	w.kafka.results = nil
}

// simulate runs one schedule: a storm of faults, and then calm until every session is out and a new replica has restored all.
func simulate(t *testing.T, setups []*setup, seed int, flaw simFlaw, seen map[string]int) (w *simWorld) {
	synctest.Test(t, func(*testing.T) {
		w = &simWorld{setup: setups[seed%len(setups)], random: rand.New(rand.NewPCG(uint64(seed), 0)), flaw: flaw, stormy: true, seen: seen}
		w.kafka = simKafka{logs: map[record.Partition]*simLog{}, offsets: broker.Commits{}}
		for _, p := range w.layout.tasks {
			w.kafka.logs[p], w.kafka.logs[w.journalPartition(w.layout.journal[p])] = &simLog{open: map[*simTxn]int64{}}, &simLog{open: map[*simTxn]int64{}}
		}
		defer w.end()
		due := w.fill()
		until := func(what string, most int, done func() bool) {
			for steps := 0; w.failure == nil && !done(); steps++ {
				w.step()
				w.settle()
				if steps == most && w.stormy {
					return
				} else if steps == most {
					w.fail("after %d steps without faults it has not %s, and %d sessions are missing", most, what, len(due))
				}
				w.check(due)
			}
		}
		finished := func() bool { return len(due) == 0 }
		w.spawn("pod")
		until("", 1000, finished)
		w.stormy = false
		until("finished", 20_000, finished)

		for _, r := range w.replicas {
			r.kill()
		}
		w.settle()
		if w.cfg.StateBackup {
			w.redis = nil
		}
		w.spawn("")
		last := w.replicas[0]
		until("restored", 20_000, func() bool {
			return len(last.tasks) == len(w.layout.tasks) && !slices.ContainsFunc(last.tasks, func(t *runningTask) bool { return t.queue.Position() < w.kafka.logs[t.partition].stable() })
		})
	})
	return w
}

func TestTheSimulatedProtocolLosesAndRepeatsNothing(t *testing.T) {
	setups := simSetups(t)
	seen := map[string]int{}
	for seed := *simFirstSeed; seed < *simFirstSeed+*simSchedules; seed++ {
		if w := simulate(t, setups, seed, "", seen); w.failure != nil {
			t.Fatalf("with -sim-seed %d: %v, after:\n%s", seed, w.failure, strings.Join(w.trace[max(0, len(w.trace)-80):], "\n"))
		}
	}
	t.Logf("%d schedules had %v", *simSchedules, seen)
	for _, scene := range []string{
		"a producer was fenced", "a transaction timed out", "a restore waited for a transaction", "the journal was read", "the offsets expired",
		"offsets were refused with UNKNOWN_MEMBER_ID", "offsets were refused with ILLEGAL_GENERATION",
		"records were deleted from g-journal", "records were deleted from g-shuffle",
	} {
		if seen[scene] == 0 && *simSchedules >= 1000 {
			t.Errorf("in no schedule did it happen that %s", scene)
		}
	}
}

func TestTheSimulationRepeatsItself(t *testing.T) {
	setups := simSetups(t)
	for seed := range *simSchedules / 50 {
		testbed.SameLines(t, simulate(t, setups, seed, "", map[string]int{}).trace, simulate(t, setups, seed, "", map[string]int{}).trace)
	}
}

func TestTheSimulationNoticesABrokenGuarantee(t *testing.T) {
	setups := simSetups(t)
	for _, flaw := range []simFlaw{noFencing, unstableReads} {
		seed := 0
		for ; simulate(t, setups, seed, flaw, map[string]int{}).failure == nil; seed++ {
			if seed == 2000 {
				t.Fatalf("nothing went wrong where %s", flaw)
			}
		}
		t.Logf("where %s, schedule %d fails", flaw, seed)
	}
}
