package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sessionizer/sessionizer/internal/base/retry"
	"github.com/sessionizer/sessionizer/internal/consume"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/emit"
	"github.com/sessionizer/sessionizer/internal/kafka/broker"
	"github.com/sessionizer/sessionizer/internal/pipeline/notice"
	"github.com/sessionizer/sessionizer/internal/service/live"
	"github.com/sessionizer/sessionizer/internal/statestore"
	"github.com/sessionizer/sessionizer/internal/task"
)

// simReplica is a real replica, except for the select of its main loop: the world chooses what comes next.
type simReplica struct {
	*replica
	world          *simWorld
	name, instance string
	member         simMember
	fetching       simFetcher
	events         chan func() error

	busy         bool         // the main loop is in an event
	watching     bool         // the watcher is in a round of questions, or a trim
	observed     *observation // on its way from the watcher to the main loop
	paused, dead bool
}

// simFetcher holds what the world has fetched for a replica, until the replica takes it.
type simFetcher struct {
	next map[record.Partition]int64 // for each partition that is fetched
	held []consume.Fetched
}

func (f *simFetcher) Apply(fetches []task.Fetch) {
	for _, fetch := range fetches {
		switch fetch.Action {
		case task.StartFetching:
			f.next[fetch.Partition] = fetch.Offset
		case task.StopFetching:
			delete(f.next, fetch.Partition)
			f.Take(func(partition record.Partition) bool { return partition == fetch.Partition })
		}
	}
}

func (*simFetcher) Arrived() <-chan struct{} { return nil }

func (*simFetcher) NextCommit(time.Time) {}

func (f *simFetcher) Take(wanted func(record.Partition) bool) (taken []consume.Fetched) {
	f.held = slices.DeleteFunc(f.held, func(fetched consume.Fetched) bool {
		if !wanted(fetched.Partition) {
			return false
		}
		taken = append(taken, fetched)
		return true
	})
	return taken
}

func (w *simWorld) spawn(instance string) {
	w.spawned++
	r := &simReplica{
		world:    w,
		name:     fmt.Sprintf("replica %03d", w.spawned),
		instance: instance,
		fetching: simFetcher{next: map[record.Partition]int64{}},
		events:   make(chan func() error, 1),
	}
	env := w.env
	env.kafka = simAdmin{r}
	env.store = statestore.New(simBackend{r}, env.pipe.Group)
	env.live = live.Group{Backend: simLiveBackend{r}, Name: env.pipe.Group, Prefix: env.pipe.LivePrefix}
	env.warnings = notice.New(env.logger)
	env.throttles = broker.NewThrottles(env.warnings.Throttle)
	producer := &simProducer{
		simReplica: r,
		session:    w.kafka.session(cmp.Or(instance, r.name)),
		timeout:    emit.TransactionTimeout,
	}
	r.replica = newReplica(&env, &r.member, &r.fetching, producer)
	w.replicas = append(w.replicas, r)

	go r.mainLoop()
	r.handle(func() error {
		_ = producer.connect(context.Background()) // or else the first barrier connects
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
			err = cmp.Or(r.advance(), r.tasks.failure())
		}
		r.busy = false
		if err == nil || r.dead {
			continue
		}
		if !errors.Is(err, errStopped) {
			r.world.fail("%s stopped: %v", r.name, err)
		}
		r.world.group.evict(func(s *simSeat) bool { return s.id == r.member.id })
		r.kill()
	}
	// synctest waits for the background goroutines. If this goroutine parked on their WaitGroup instead,
	// the race detector would not see that its writes come before the world's next step.
	r.abandonBarrier()
	r.dropAllTasks()
	r.live.Close()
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
		_ = r.commitAll() // a replica stops whether or not its last commit succeeds
		return errStopped
	})
}

// hasReadAll reports whether the replica runs every task, and has processed all that can be read.
func (r *simReplica) hasReadAll() bool {
	tasks := r.tasks.set.Tasks()
	isBehind := func(t *task.Task) bool { return t.Position() < r.world.kafka.logs[t.Partition()].stable() }
	return len(tasks) == r.env.topology.TaskCount() && !slices.ContainsFunc(tasks, isBehind)
}

// addMoves lists what the replica could do next.
func (r *simReplica) addMoves(add func(weight int, move func())) {
	if r.mayHeartbeat() {
		add(6, r.heartbeat)
	}
	if !r.watching && r.observed == nil {
		add(3, func() { r.watch(func() { r.observed = new(r.watcher.observe(context.Background())) }) })
		if r.world.layout.Shuffled() {
			add(1, func() { r.watch(func() { r.watcher.trimShuffles(context.Background()) }) })
		}
	}
	if r.busy {
		return
	}

	addEvent := func(weight int, event func() error) { add(weight, func() { r.handle(event) }) }
	addEvent(3, func() error {
		r.commitDue = true
		return nil
	})
	if offered := r.member.offered; offered != nil {
		addEvent(10, func() error {
			r.member.offered = nil
			return r.reassign(*offered)
		})
	}
	if r.barrier != nil && len(r.barrier.done) > 0 {
		addEvent(10, func() error { return r.recoverFrom(r.endBarrier(<-r.barrier.done)) })
	}
	if r.restores.active() {
		addEvent(6, r.adoptIfRestored)
	}
	if r.observed != nil {
		addEvent(6, r.takeObservation)
	}
	for _, partition := range r.world.layout.Partitions() {
		if next, fetches := r.fetching.next[partition]; fetches && next < r.world.kafka.logs[partition].stable() {
			add(2, func() { r.fetch(partition) })
		}
	}
}

// watch does some of the watcher's work beside the main loop.
func (r *simReplica) watch(work func()) {
	r.watching = true
	go func() {
		work()
		r.watching = false
	}()
}

func (r *simReplica) adoptIfRestored() error {
	select {
	case restore := <-r.restores.done:
		return r.adopt(restore)
	default:
		return nil
	}
}

// takeObservation also counts the scenes that show that observations have an effect.
func (r *simReplica) takeObservation() error {
	o := *r.observed
	r.observed = nil
	err := r.observe(o)

	sources := map[bool]int{} // by whether they are idle
	for _, t := range r.tasks.set.Tasks() {
		idle := t.Stats().Idle
		if idle && r.world.stormy {
			r.world.seen["a task was idle during the faults"]++
		}
		if t.Role() == task.Source {
			sources[idle]++
		}
	}
	if len(sources) == 2 {
		r.world.seen["a source was idle beside an active one"]++
	}
	if !o.complete {
		r.world.seen["an observation lacked the ends"]++
	}
	return err
}

func (r *simReplica) fetch(partition record.Partition) {
	log := r.world.kafka.logs[partition]
	from := r.fetching.next[partition]
	fetched := consume.Fetched{Partition: partition, Records: &record.Slice{}}
	if from < log.start {
		fetched.Err = kerr.OffsetOutOfRange
	} else {
		records, next := log.read(from, from+1+r.world.random.Int64N(6))
		fetched.Records = newRun(records)
		r.fetching.next[partition] = next
	}
	r.fetching.held = append(r.fetching.held, fetched)
	r.handle(func() error { return nil })
}

func newRun(records []*kgo.Record) record.Run {
	run := &record.Slice{}
	for _, r := range records {
		if r.Attrs.IsControl() {
			run.End = r.Offset + 1
			continue
		}
		converted := record.Record{Key: r.Key, Value: r.Value, Offset: r.Offset}
		converted.Time = max(r.Timestamp.UnixMicro(), record.NoTime)
		for _, header := range r.Headers {
			converted.Headers = append(converted.Headers, record.Header(header))
		}
		run.Records = append(run.Records, converted)
		run.End = 0
	}
	return run
}

// simRequest is on its way to a server.
type simRequest struct {
	ctx    context.Context
	from   *simReplica
	name   string
	effect func() error
	reply  chan error
}

// request waits until the world has dealt with a request.
func (r *simReplica) request(ctx context.Context, name string, effect func() error) error {
	request := &simRequest{
		ctx:    ctx,
		from:   r,
		name:   fmt.Sprint(r.name, " ", name, " ", ctx.Err()),
		effect: effect,
		reply:  make(chan error, 1),
	}
	r.world.sent <- request
	return <-request.reply
}

// ask is request for a request that has an answer.
func ask[T any](ctx context.Context, r *simReplica, name string, effect func() (T, error)) (none T, _ error) {
	var answer T
	err := r.request(ctx, name, func() (err error) {
		answer, err = effect()
		return err
	})
	if err != nil {
		return none, err
	}
	return answer, nil
}
