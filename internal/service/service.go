package service

import (
	"cmp"
	"context"
	"errors"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/sessionizer/sessionizer/internal/consume"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/engine"
	"github.com/sessionizer/sessionizer/internal/engine/exchange"
	"github.com/sessionizer/sessionizer/internal/service/status"
)

// service is the main loop's state.
type service struct {
	*setup
	group    membership
	reader   fetcher
	producer transactor         // the barrier's, while there is one
	packers  []*exchange.Packer // likewise, one for each shuffle
	watcher  *watcher
	workers  []*worker
	turn     int // the busy task that starts the next round

	assignment consume.Assignment
	tasks      []*runningTask // ordered by partition
	restoring  map[record.Partition]*restoration
	restored   chan *restoration
	background sync.WaitGroup

	barrier   *barrier // in flight, or nil
	commitDue bool

	auditFailed sync.Once // a user that may not ask fails each time
	audits      chan []audited
	auditDue    time.Time // zero while one is running

	pressure       pressure
	warnedOfMemory time.Time

	firstRecord   time.Time
	fieldsChecked bool
	groupDone     bool
	view          *groupView // the latest
	silence       exchange.Silence
	observed      []exchange.Peer // the sources at the last observation

	// For the status page.
	judge    *status.Judge
	lastEnds observation
}

func newService(s *setup, group membership, reader fetcher, producer transactor) *service {
	v := &service{
		setup: s, group: group, reader: reader, producer: producer, watcher: newWatcher(s),
		restoring: map[record.Partition]*restoration{}, restored: make(chan *restoration), view: newGroupView(len(s.layout.inputs)),
		audits: make(chan []audited, 1), auditDue: time.Now().Add(auditInterval),
		judge: status.NewJudge(status.Timing{
			WatermarkDelay: s.cfg.Job.WatermarkDelay, IdleTimeout: s.cfg.IdleTimeout, CommitInterval: s.cfg.CommitInterval,
			FetchWait: s.cfg.Kafka.Fetch.MaxWait, Eager: !s.cfg.Job.Plan.WaitsForTime(),
		}),
	}
	v.observed = v.view.sources
	for _, shape := range s.shapes {
		v.packers = append(v.packers, exchange.NewPacker(shape))
	}
	for range min(runtime.GOMAXPROCS(0), len(s.layout.tasks)) {
		v.workers = append(v.workers, &worker{setup: s, engine: engine.NewWorker(&s.cfg.Job)})
	}
	v.takeTally()
	v.limitResults()
	return v
}

// limitResults tells the workers what the output takes. No barrier is in flight.
func (s *service) limitResults() {
	for _, w := range s.workers {
		w.maxResultBytes = s.producer.MaxRecordBytes(s.cfg.OutputTopic)
	}
}

func (s *service) run(ctx context.Context) error {
	watching, stopWatching := context.WithCancel(ctx)
	observations := make(chan observation)
	watcher := s.watcher
	s.background.Go(func() { watcher.run(watching, observations) })
	s.background.Go(func() { watcher.glance(watching) })

	err := s.loop(ctx, observations)
	s.Telemetry.SetReady(false)
	s.checkFields()
	if err == nil {
		// A signal, --until-end, or a record that a task stopped before.
		err = errors.Join(s.commitAll(), s.taskFailure())
	}
	s.abandonBarrier()
	s.dropAllTasks()
	stopWatching()
	s.background.Wait()
	if err == nil {
		watcher.trimShuffle(context.WithoutCancel(ctx))
		s.Logger.Info("committed and stopped")
	}
	return err
}

var alwaysReady = func() chan struct{} {
	c := make(chan struct{})
	close(c)
	return c
}()

func (s *service) loop(ctx context.Context, observations <-chan observation) (err error) {
	commits := time.NewTicker(s.cfg.CommitInterval)
	beats := time.NewTicker(time.Second)
	defer commits.Stop()
	defer beats.Stop()
	for err == nil && ctx.Err() == nil && !s.finished() && s.taskFailure() == nil {
		err = s.governMemory()
		if err != nil {
			break
		}
		s.advance()
		var (
			fetched   <-chan []consume.Fetched
			moreWork  <-chan struct{}
			committed <-chan error
		)
		switch {
		case s.taskFailure() != nil:
			moreWork = alwaysReady
		case s.full(): // reading pauses until the barrier is over
		case slices.ContainsFunc(s.tasks, (*runningTask).hasWork):
			moreWork = alwaysReady
		default:
			fetched = s.reader.Poll()
		}
		if s.barrier != nil {
			committed = s.barrier.done
		}
		select {
		case <-ctx.Done():
		case <-moreWork:
		case <-beats.C:
			s.measure()
		case l := <-s.Telemetry.Board.Lookups():
			s.lookUp(l)
		case <-commits.C:
			s.commitDue = true
		case all := <-fetched:
			s.reader.Received()
			err = s.enqueue(all)
		case outcome := <-committed:
			err = s.resumeAfter(s.endBarrier(outcome))
		case assignment := <-s.group.Assignments():
			err = s.reassign(assignment)
		case r := <-s.restored:
			err = s.adopt(r)
		case o := <-observations:
			err = s.observe(o)
		case <-s.cfg.Registry.Answered():
			for _, t := range s.tasks {
				t.waiting = false
			}
		case err = <-s.group.Failures():
		}
	}
	return err
}

// advance does all that needs no waiting.
func (s *service) advance() {
	s.Telemetry.Beat()
	s.process()
	s.steer()
	allAtEnd := s.UntilEnd
	for _, t := range s.tasks {
		s.setReading(t, t.started && t.queue.Position() < t.limit)
		allAtEnd = allAtEnd && s.atEnd(t)
	}
	starting := slices.ContainsFunc(s.tasks, func(t *runningTask) bool { return !t.started })
	if s.barrier == nil && (s.commitDue || starting || allAtEnd || s.full() || s.othersWait()) {
		s.commitDue = false
		s.beginBarrier()
	}
	s.Telemetry.SetReady(s.ready() && !starting)
}

func (s *service) ready() bool { return s.assignment.Joined && len(s.restoring) == 0 }

// finished waits for the restores too, since they check that the state is sound.
func (s *service) finished() bool { return s.groupDone && s.ready() }

func (s *service) taskFailure() (err error) {
	for _, t := range s.tasks {
		err = cmp.Or(err, t.failure)
	}
	return err
}

// setReading also pushes back on the reader. Only a paused or waiting task's queue stays full,
// since nothing is fetched while a task has work.
func (s *service) setReading(t *runningTask, reading bool) {
	if blocked := reading && (t.paused || t.waiting) && t.queue.Full(); blocked != t.blocked {
		t.blocked = blocked
		s.reader.Pause(t.partition, blocked)
	}
	switch {
	case reading == t.reading:
	case reading:
		s.reader.Add(t.partition, t.queue.Position())
	default:
		s.reader.Remove(t.partition)
	}
	t.reading = reading
}
