package service

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing/synctest"
	"time"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/kafka/broker"
	"github.com/sessionizer/sessionizer/internal/task"
)

// simFlaw is a guarantee that the servers do not keep, to show that the simulation notices.
type simFlaw string

const (
	noFencing     simFlaw = "offsets are taken from anyone"
	unstableReads simFlaw = "offsets are read past open transactions"
	staleEnds     simFlaw = "every partition is said to end at offset 0"
)

// simWorld runs replicas against models of the servers, on a fake clock. Every goroutine
// is at rest before each step, and a step sets one going, so the seed decides everything.
type simWorld struct {
	simScenario
	layout *task.Layout
	random *rand.Rand
	flaw   simFlaw
	stormy bool // there are faults

	kafka           simKafka
	group           simGroup
	redis, stale    simRedis
	live, staleLive simLive
	replicas        []*simReplica
	spawned         int

	sent     chan *simRequest // from the replicas' goroutines to the world's
	requests []*simRequest    // that have arrived, by name
	strays   []func() error   // requests that have been given up on, and may yet arrive

	lastEvents map[record.Partition]time.Time // the time of each input partition's last event
	due        map[simResult]bool             // the sessions that are yet to be committed
	ids        map[string]bool                // of the sessions that have been committed

	failure error
	trace   []string
	seen    map[string]int
}

func newSimWorld(scenario simScenario, random *rand.Rand, flaw simFlaw, seen map[string]int) *simWorld {
	topology := scenario.env.topology
	w := &simWorld{
		simScenario: scenario,
		layout:      &topology.Layout,
		random:      random,
		flaw:        flaw,
		lastEvents:  map[record.Partition]time.Time{},
		ids:         map[string]bool{},
		kafka:       simKafka{logs: map[record.Partition]*simLog{}, offsets: broker.Commits{}},
		sent:        make(chan *simRequest),
		seen:        seen,
	}
	w.kafka.furthest = broker.Offsets{}
	for _, partition := range w.layout.Partitions() {
		number, _ := topology.JournalPartition(partition)
		w.kafka.logs[partition] = newSimLog()
		w.kafka.logs[w.journalPartition(number)] = newSimLog()
	}
	return w
}

func (w *simWorld) journalPartition(number int32) record.Partition {
	return record.Partition{Topic: w.env.pipe.JournalTopic(), Number: number}
}

func (w *simWorld) fail(message string, args ...any) {
	w.failure = cmp.Or(w.failure, fmt.Errorf(message, args...))
}

// chance is never true once the faults are over.
func (w *simWorld) chance(p float64) bool { return w.stormy && w.random.Float64() < p }

func pick[T any](w *simWorld, among []T) T { return among[w.random.IntN(len(among))] }

func take[T any](w *simWorld, from *[]T) T {
	i := w.random.IntN(len(*from))
	taken := (*from)[i]
	*from = slices.Delete(*from, i, i+1)
	return taken
}

func (w *simWorld) note(what string) {
	w.trace = append(w.trace, what)
	w.seen[what]++
}

// step makes one move, or injects one fault.
func (w *simWorld) step() {
	w.settle()
	if w.chance(0.02) {
		w.fault()
		return
	}
	var moves []func()
	add := func(weight int, move func()) { moves = append(moves, slices.Repeat([]func(){move}, weight)...) }
	add(2, w.passTime)
	for _, q := range w.requests {
		if !q.from.paused {
			add(10, func() { w.answer(q) })
		}
	}
	for _, r := range w.replicas {
		if !r.paused {
			r.addMoves(add)
		}
	}
	if w.group.allJoined() {
		add(10, w.balance)
	} else if w.stormy && w.group.onlyStaticMembersLag() {
		add(1, w.balance)
	}
	if len(w.kafka.markers) > 0 {
		add(6, func() { take(w, &w.kafka.markers)() })
	}
	if len(w.strays) > 0 {
		add(2, func() { _ = take(w, &w.strays)() })
	}
	pick(w, moves)()
}

// settle waits until all is at rest, and clears the dead away.
func (w *simWorld) settle() {
	w.receiveRequests()
	w.replicas = slices.DeleteFunc(w.replicas, func(r *simReplica) bool { return r.dead })
	// Failing one request can wake a goroutine that makes another, so the search starts again each time.
	for {
		i := slices.IndexFunc(w.requests, func(q *simRequest) bool { return q.from.dead })
		if i < 0 {
			return
		}
		q := w.requests[i]
		w.requests = slices.Delete(w.requests, i, i+1)
		w.strays = append(w.strays, q.effect)
		q.reply <- errDead
		w.receiveRequests()
	}
}

// receiveRequests waits until all is at rest, and takes the requests that have been sent.
// Goroutines that wake together send in any order, so the requests are kept sorted.
func (w *simWorld) receiveRequests() {
	byName := func(a, b *simRequest) int { return cmp.Compare(a.name, b.name) }
	for {
		synctest.Wait()
		select {
		case q := <-w.sent:
			if q.from.dead {
				q.reply <- errDead
				continue
			}
			at, _ := slices.BinarySearchFunc(w.requests, q, byName)
			w.requests = slices.Insert(w.requests, at, q)
		default:
			return
		}
	}
}

var errCut = errors.New("the connection was cut")

func (w *simWorld) answer(q *simRequest) {
	w.requests = slices.DeleteFunc(w.requests, func(other *simRequest) bool { return other == q })
	w.trace = append(w.trace, q.name)
	if q.ctx.Err() == nil && !w.chance(0.02) {
		q.reply <- q.effect()
		return
	}
	switch w.random.IntN(3) {
	case 0:
		w.note("a request was lost")
	case 1:
		w.note("a reply was lost")
		_ = q.effect()
	default:
		w.note("a request was delayed")
		w.strays = append(w.strays, q.effect)
	}
	q.reply <- cmp.Or(q.ctx.Err(), errCut)
}

func (w *simWorld) passTime() {
	time.Sleep(time.Duration(w.random.Int64N(int64(time.Second))))
	synctest.Wait()
	for _, s := range w.kafka.sessions {
		if s.txn != nil && time.Now().After(s.txn.deadline) {
			w.note("a transaction timed out")
			w.kafka.end(s, false)
		}
	}
	if w.random.IntN(8) == 0 {
		w.group.evict(func(s *simSeat) bool { return s.client.dead || s.client.paused })
	}
	for _, r := range w.replicas {
		r.paused = r.paused && w.chance(0.95)
	}
	if len(w.replicas) == 0 {
		w.spawn("")
	}
}

func (w *simWorld) fault() {
	var r *simReplica
	if len(w.replicas) > 0 {
		r = pick(w, w.replicas)
	}
	losesKeys := w.env.pipe.StateBackup // or else the service is right to stop
	if w.env.pipe.LivePrefix != "" && w.random.IntN(4) == 0 {
		w.harmLiveKeys()
		return
	}
	switch kind := w.random.IntN(12); {
	case r == nil || kind <= 1 && len(w.replicas) < 3:
		w.note("a replica started")
		w.spawn(pick(w, []string{"", fmt.Sprint("pod ", w.spawned)}))
	case kind == 2:
		w.note("a replica was killed")
		r.kill()
	case kind == 3:
		w.note("a replica was killed and restarted")
		r.kill()
		w.settle()
		w.spawn(r.instance)
	case kind == 4 && !r.busy && !r.paused:
		w.note("a replica was stopped")
		r.terminate()
	case kind == 5:
		w.note("a replica was paused")
		r.paused = true
	case kind == 6:
		w.note("a live replica was evicted")
		w.group.evict(func(s *simSeat) bool { return s.client == r })
	case kind == 7 && r.instance != "":
		w.note("a replica was replaced while it ran")
		w.spawn(r.instance)
	case kind == 8 && losesKeys:
		w.note("Redis was flushed")
		w.redis = nil
	case kind == 9 && losesKeys && len(w.redis) > 0:
		w.note("Redis evicted a key")
		w.redis[w.random.IntN(len(w.redis))].Value = nil
	case kind == 10 && losesKeys:
		w.note("Redis failed over to a stale replica")
		w.redis, w.stale = w.stale, w.redis
	case kind == 11 && len(w.group.seats) == 0 && len(w.kafka.pending) == 0:
		w.note("the offsets expired")
		clear(w.kafka.offsets)
	}
}

func (w *simWorld) killAll() {
	w.settle()
	for _, r := range w.replicas {
		r.kill()
	}
	w.settle()
}

// end kills the replicas, and waits for their goroutines.
func (w *simWorld) end() {
	w.killAll()
	time.Sleep(time.Minute)
	w.settle()
}
