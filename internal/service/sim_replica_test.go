package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"golang.org/x/sync/semaphore"

	"github.com/sessionizer/sessionizer/internal/base/retry"
	"github.com/sessionizer/sessionizer/internal/consume"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/pipeline/notice"
	"github.com/sessionizer/sessionizer/internal/statestore"
)

// simReplica is the real service, but for the select of its main loop: the world chooses what comes next.
type simReplica struct {
	*service
	world          *simWorld
	name, instance string
	member         simMember
	fetching       simFetcher
	events         chan func() error
	busy           bool // the main loop is in an event
	trimming       bool
	paused, dead   bool
}

// simFetcher has the next offset of each partition that is read.
type simFetcher map[record.Partition]int64

func (f simFetcher) Add(p record.Partition, offset int64) { f[p] = offset }
func (f simFetcher) Remove(p record.Partition)            { delete(f, p) }
func (simFetcher) Pause(record.Partition, bool)           {}
func (simFetcher) Poll() <-chan []consume.Fetched         { return nil }
func (simFetcher) Received()                              {}

func (w *simWorld) spawn(instance string) {
	w.spawned++
	r := &simReplica{world: w, name: fmt.Sprintf("replica %03d", w.spawned), instance: instance, fetching: simFetcher{}, events: make(chan func() error, 1)}
	s := *w.setup
	s.kafka, s.store = simAdmin{r}, statestore.New(simBackend{r}, s.cfg.Group)
	s.warnings, s.loading = notice.New(s.Logger), semaphore.NewWeighted(concurrentLoads)
	producer := &simProducer{simReplica: r, session: w.kafka.session(cmp.Or(instance, r.name))}
	r.service = newService(&s, &r.member, r.fetching, producer)
	w.replicas = append(w.replicas, r)
	go r.mainLoop()
	r.handle(func() error {
		_ = producer.connect(context.Background())
		return nil
	})
}

var (
	errDead    = retry.Fatal(errors.New("the process is dead"))
	errStopped = errors.New("the process was asked to stop")
)

func (r *simReplica) mainLoop() {
	for event := range r.events {
		err := event()
		if err == nil {
			r.advance()
			err = r.taskFailure()
		}
		r.busy = false
		if err != nil && !r.dead {
			if !errors.Is(err, errStopped) {
				r.world.fail("%s stopped: %v", r.name, err)
			}
			r.world.group.evict(func(s *simSeat) bool { return s.id == r.member.id })
			r.kill()
		}
	}
	r.abandonBarrier()
	r.dropAllTasks()
	r.background.Wait()
}

func (r *simReplica) handle(event func() error) {
	r.busy = true
	r.events <- event
}

// kill ends the process. What it has sent may still arrive.
func (r *simReplica) kill() {
	r.dead = true
	close(r.events)
}

func (r *simReplica) terminate() {
	r.handle(func() error {
		_ = r.commitAll()
		return errStopped
	})
}

// moves lists what the replica could do next.
func (r *simReplica) moves(add func(weight int, move func())) {
	if r.mayHeartbeat() {
		add(6, r.heartbeat)
	}
	if r.layout.shuffled() && !r.trimming {
		add(1, func() {
			r.trimming = true
			go func() {
				newWatcher(r.setup).trimShuffle(context.Background())
				r.trimming = false
			}()
		})
	}
	if r.busy {
		return
	}
	event := func(weight int, event func() error) { add(weight, func() { r.handle(event) }) }
	event(3, func() error {
		r.commitDue = true
		return nil
	})
	if offered := r.member.offered; offered != nil {
		event(10, func() error {
			r.member.offered = nil
			return r.reassign(*offered)
		})
	}
	if r.barrier != nil && len(r.barrier.done) > 0 {
		event(10, func() error { return r.resumeAfter(r.endBarrier(<-r.barrier.done)) })
	}
	if len(r.restoring) > 0 {
		event(6, func() error {
			select {
			case restored := <-r.restored:
				return r.adopt(restored)
			default:
				return nil
			}
		})
	}
	for _, p := range r.layout.tasks {
		if next, reads := r.fetching[p]; reads && next < r.world.kafka.logs[p].stable() {
			add(2, func() { r.fetch(p) })
		}
	}
}

func (r *simReplica) fetch(p record.Partition) {
	l := r.world.kafka.logs[p]
	from := r.fetching[p]
	fetched := consume.Fetched{Partition: p}
	if from < l.start {
		fetched.Err = kerr.OffsetOutOfRange
	} else {
		fetched.Records, r.fetching[p] = l.read(from, from+1+r.world.random.Int64N(6))
	}
	r.handle(func() error { return r.enqueue([]consume.Fetched{fetched}) })
}

// simRequest is on its way to a server.
type simRequest struct {
	ctx    context.Context
	from   *simReplica
	name   string
	effect func() error
	reply  chan error
}

// request waits until the world has dealt with it.
func (r *simReplica) request(ctx context.Context, name string, effect func() error) error {
	if r.dead {
		return errDead
	}
	w := r.world
	q := &simRequest{ctx: ctx, from: r, name: fmt.Sprint(r.name, " ", name, " ", ctx.Err()), effect: effect, reply: make(chan error, 1)}
	w.mu.Lock()
	// Goroutines that wake together come here in any order.
	at, _ := slices.BinarySearchFunc(w.requests, q, func(a, b *simRequest) int { return cmp.Compare(a.name, b.name) })
	w.requests = slices.Insert(w.requests, at, q)
	w.mu.Unlock()
	return <-q.reply
}

// ask is request for one that has an answer.
func ask[T any](ctx context.Context, r *simReplica, name string, effect func() (T, error)) (none T, _ error) {
	var answer T
	if err := r.request(ctx, name, func() (err error) {
		answer, err = effect()
		return err
	}); err != nil {
		return none, err
	}
	return answer, nil
}
