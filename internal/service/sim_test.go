package service

// The simulation runs real replicas against models of Kafka, its group coordinator and Redis, on a
// fake clock. A seed decides every step and every fault, so a failure can be replayed with -sim-seed.

import (
	"encoding/json"
	"flag"
	"fmt"
	"log/slog"
	"math"
	"math/rand/v2"
	"regexp"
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
	"github.com/sessionizer/sessionizer/internal/service/resume"
	"github.com/sessionizer/sessionizer/internal/service/telemetry"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

var (
	simSchedules = flag.Int("sim-schedules", 2400, "how many schedules of faults the simulation runs")
	simFirstSeed = flag.Int("sim-seed", 0, "the first schedule's seed")
)

const (
	simPartitions = 2
	simEvents     = 24 // in each partition
	simGap        = 10 * time.Second
)

// simEnding is what closes the last sessions.
type simEnding string

const (
	byLaterEvent simEnding = "a later event"
	byIdleness   simEnding = "idleness"
	byFlush      simEnding = "a flush"
)

// simScenario is a pipeline, without the servers of any one replica.
type simScenario struct {
	env    environment
	ending simEnding
}

// simScenarios returns every mix of an ending, the direct or the shuffled path, and the backup on or off.
func simScenarios(t *testing.T) (all []simScenario) {
	cores := runtime.GOMAXPROCS(1) // or else workers would race to fill a barrier
	t.Cleanup(func() { runtime.GOMAXPROCS(cores) })
	plain, _, err := pipeline.Load(testbed.Environ("HTTP_ADDR=127.0.0.1:0"))
	testbed.Must(t, err)
	server, err := telemetry.Listen(plain)
	testbed.Must(t, err)
	t.Cleanup(server.Close)

	for _, ending := range []simEnding{byLaterEvent, byIdleness, byFlush} {
		for _, shuffle := range []string{"SHUFFLE=never", "SHUFFLE=always"} {
			for _, backup := range []string{"STATE_BACKUP=true", "STATE_BACKUP=false"} {
				env := simEnvironment(t, ending, "GAP="+simGap.String(), shuffle, backup)
				env.telemetry = server
				all = append(all, simScenario{env: env, ending: ending})
			}
		}
	}
	return all
}

// withLiveKeys returns the same scenarios with a LIVE_PREFIX.
func withLiveKeys(scenarios []simScenario) (all []simScenario) {
	for _, scenario := range scenarios {
		pipe := *scenario.env.pipe
		settings := *pipe.Config
		settings.LivePrefix = simLivePrefix
		pipe.Config = &settings
		scenario.env.pipe = &pipe
		all = append(all, scenario)
	}
	return all
}

func simEnvironment(t *testing.T, ending simEnding, settings ...string) environment {
	idleTimeout := "IDLE_TIMEOUT=0"
	if ending == byIdleness {
		idleTimeout = "IDLE_TIMEOUT=1s"
	}
	settings = append(settings, "GROUP=g", "INPUT_TOPICS=in", "OUTPUT_TOPIC=out", "ACCEPT=offsets",
		"WATERMARK_DELAY=0", "MAX_FUTURE=0", idleTimeout)
	pipe, _, err := pipeline.Load(testbed.Environ(settings...))
	testbed.Must(t, err)

	inputs := []record.Topic{{Name: "in", Partitions: simPartitions}}
	var shuffles []record.Topic
	for _, stage := range pipe.ShuffledStages(simPartitions) {
		shuffles = append(shuffles, record.Topic{Name: pipe.ShuffleTopic(stage), Partitions: simPartitions})
	}
	topology := resume.NewTopology(pipe, inputs, shuffles, nil)

	env := environment{
		pipe:            pipe,
		topology:        topology,
		tasks:           pipe.TaskConfig(topology.Layout, func(string) int { return math.MaxInt32 }),
		maxBarrierBytes: 8 << 10, // so little that barriers fill up, and a base takes several
		logger:          slog.New(slog.DiscardHandler),
	}
	if ending == byFlush {
		env.flush = true // fill sets the limits
	}
	return env
}

type simResult struct {
	Key    string
	Events int
	Window struct{ Start, End time.Time }
}

// fill writes the whole input, and notes its sessions as due. So a partition is truly idle only at
// its end, and no event may be late. The keys are long, so that deltas soon call for a base.
//
// After a flush it may be called again. Each partition then goes on from its own last event, and
// the new events have only each other to form sessions with.
func (w *simWorld) fill() {
	start := time.Date(1999, 1, 1, 0, 0, 0, 0, time.UTC)
	times := map[string][]time.Time{}
	for _, partition := range w.layout.Inputs {
		log := w.kafka.logs[partition]
		produce := func(key string, at time.Time) {
			log.add(kgo.Record{Key: []byte(key), Value: []byte("{}"), Timestamp: at}, nil)
		}

		at := start
		if last, found := w.lastEvents[partition]; found {
			at = last
		}
		for range simEvents {
			key := fmt.Sprint(strings.Repeat("k", 1500), w.random.IntN(4))
			if !w.layout.Shuffled() {
				key += partition.String()
			}
			at = at.Add(time.Duration(w.random.IntN(6)) * time.Second)
			produce(key, at)
			times[key] = append(times[key], at)
		}
		w.lastEvents[partition] = at
		if w.ending == byLaterEvent {
			produce("closes the others", start.Add(time.Hour))
		}
	}
	if w.ending == byFlush {
		w.env.limits = broker.Offsets{}
		for _, partition := range w.layout.Inputs {
			w.env.limits[partition] = w.kafka.logs[partition].end()
		}
	}

	w.due = map[simResult]bool{}
	for key, all := range times {
		slices.SortFunc(all, time.Time.Compare)
		first := 0
		for i, at := range all {
			end := at.Add(simGap)
			if i+1 < len(all) && all[i+1].Before(end) {
				continue
			}
			session := simResult{Key: key, Events: i + 1 - first}
			session.Window.Start = all[first]
			session.Window.End = end
			w.due[session] = true
			first = i + 1
		}
	}
}

var simID = regexp.MustCompile(`"_id":"\w+"`)

// check takes the results that have been committed out of those that are due.
func (w *simWorld) check() {
	for _, text := range w.kafka.results {
		var result simResult
		if err := json.Unmarshal([]byte(text), &result); err != nil || !w.due[result] {
			w.fail("a result is wrong or repeated: %s", strings.ReplaceAll(text, "kk", ""))
		}
		delete(w.due, result)

		id := simID.FindString(text)
		if w.ids[id] {
			w.fail("two results have %s", id)
		}
		w.ids[id] = true
	}
	w.kafka.results = nil

	for _, r := range w.replicas {
		if r.tasks.set.Finished() && len(w.due) > 0 {
			w.fail("%s takes the flush for finished, with %d sessions missing", r.name, len(w.due))
		}
	}
}

// runUntil takes at most maxSteps, and reports whether the goal was reached or the schedule has failed.
func (w *simWorld) runUntil(maxSteps int, reached func() bool) bool {
	for range maxSteps {
		if w.failure != nil || reached() {
			return true
		}
		w.step()
		w.settle()
		w.check()
	}
	return false
}

// mustReach fails the schedule if a goal is not reached although there are no more faults.
func (w *simWorld) mustReach(goal string, reached func() bool) {
	const maxSteps = 20_000
	if !w.runUntil(maxSteps, reached) {
		w.fail("after %d steps without faults it has not %s, and %d sessions are missing", maxSteps, goal, len(w.due))
	}
}

// simulate runs one schedule. After a flush, more events come, and those are flushed too.
func simulate(t *testing.T, scenarios []simScenario, seed int, flaw simFlaw, seen map[string]int) (w *simWorld) {
	synctest.Test(t, func(*testing.T) {
		w = newSimWorld(scenarios[seed%len(scenarios)], rand.New(rand.NewPCG(uint64(seed), 0)), flaw, seen)
		defer w.end()
		w.fillAndProcess()
		if w.ending == byFlush && w.failure == nil {
			w.killAll()
			w.fillAndProcess()
		}
	})
	return w
}

// fillAndProcess has a storm of faults, and then calm until every session is out and a new replica
// has restored every task.
func (w *simWorld) fillAndProcess() {
	w.fill()
	allOut := func() bool { return len(w.due) == 0 }

	w.stormy = true
	w.spawn("pod")
	w.runUntil(1200, allOut)
	w.stormy = false
	w.mustReach("given every session", allOut)
	w.checkLiveKeysSettle()

	w.killAll()
	if w.env.pipe.StateBackup {
		w.redis = nil
	}
	w.spawn("")
	last := w.replicas[0]
	w.mustReach("restored", last.hasReadAll)
	if w.ending == byFlush {
		w.mustReach("seen the flush finish", last.finished)
	}
}

func TestTheSimulatedProtocolLosesAndRepeatsNothing(t *testing.T) {
	scenarios := simScenarios(t)
	seen := map[string]int{}
	for seed := *simFirstSeed; seed < *simFirstSeed+*simSchedules; seed++ {
		if w := simulate(t, scenarios, seed, "", seen); w.failure != nil {
			lastSteps := strings.Join(w.trace[max(0, len(w.trace)-80):], "\n")
			t.Fatalf("with -sim-seed %d, which ends by %s: %v, after:\n%s", seed, w.ending, w.failure, lastSteps)
		}
	}

	t.Logf("%d schedules had %v", *simSchedules, seen)
	for _, scene := range []string{
		"a producer was fenced",
		"a transaction timed out",
		"a write was throttled",
		"a restore waited for a transaction",
		"the journal was read",
		"the offsets expired",
		"offsets were refused with UNKNOWN_MEMBER_ID",
		"offsets were refused with ILLEGAL_GENERATION",
		"records were deleted from g-journal",
		"records were deleted from g-shuffle",
		"a task was idle during the faults",
		"a source was idle beside an active one",
		"an observation lacked the ends",
		"a rebalance was cut short",
		"a static member missed a generation",
	} {
		if seen[scene] == 0 && *simSchedules >= 1000 {
			t.Errorf("in no schedule did it happen that %s", scene)
		}
	}
}

func TestTheSimulationRepeatsItself(t *testing.T) {
	scenarios := simScenarios(t)
	for seed := range *simSchedules / 50 {
		first := simulate(t, scenarios, seed, "", map[string]int{})
		second := simulate(t, scenarios, seed, "", map[string]int{})
		testbed.SameLines(t, second.trace, first.trace)
	}
}

func TestTheSimulationNoticesABrokenGuarantee(t *testing.T) {
	scenarios := simScenarios(t)
	for _, flaw := range []simFlaw{noFencing, unstableReads, staleEnds} {
		seed := 0
		for simulate(t, scenarios, seed, flaw, map[string]int{}).failure == nil {
			seed++
			if seed == 2000 {
				t.Fatalf("nothing went wrong where %s", flaw)
			}
		}
		t.Logf("where %s, schedule %d fails", flaw, seed)
	}
}
