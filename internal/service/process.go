package service

import (
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/sessionizer/sessionizer/internal/base/retry"
	"github.com/sessionizer/sessionizer/internal/consume"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/format/decode"
)

// enqueue gives fetched records to their tasks.
func (s *service) enqueue(all []consume.Fetched) error {
	now := time.Now()
	for _, f := range all {
		switch {
		case errors.Is(f.Err, kerr.OffsetOutOfRange):
			// A shuffle may have a new owner, who has got further. If not, the restore says what is wrong.
			s.warnings.Warn("a partition no longer has the records that come next; going on from the last commit", "partition", f.Partition.String())
			if err := s.commitAll(); err != nil {
				return s.resumeAfter(err)
			}
			s.dropAllTasks()
			s.restoreMissing(failurePause)
			return nil
		case retry.IsFatal(f.Err):
			return f.Err
		case f.Err != nil:
			s.warnings.Warn("cannot read the input; trying again", "error", f.Err)
		}
		at, found := s.find(f.Partition)
		if !found || len(f.Records) == 0 {
			continue
		}
		topic := s.layout.topic(f.Partition.Topic)
		if f.TopicID != topic.ID && f.TopicID != [16]byte{} {
			return s.inputChange([]record.Topic{topic}, []record.Topic{{Name: topic.Name, ID: f.TopicID, Partitions: topic.Partitions}}, refuse)
		}
		t := s.tasks[at]
		before := t.queue.Position()
		t.queue.Push(f.Records)
		t.changed = t.changed || t.queue.Position() != before
		t.idleness.Arrived(now)
		t.setIdle(false)
		if s.firstRecord.IsZero() && t.role != receiver {
			s.firstRecord = now
		}
	}
	return nil
}

func (s *service) pendingBytes() (bytes int) {
	for _, t := range s.tasks {
		bytes += t.pendingBytes()
	}
	return bytes
}

// allowance returns how much may wait for the next barrier. Where memory is short that
// is little, and nothing while one is in flight.
func (s *service) allowance() int {
	switch {
	case s.pressure == ample:
		return s.room
	case s.pressure == tight && s.barrier == nil:
		return s.room / 4
	}
	return 0
}

// full reports whether the next barrier holds all that it may.
func (s *service) full() bool { return s.pendingBytes() >= s.allowance() }

// longestRound keeps commits and rebalances going where the user's functions are slow.
const longestRound = time.Second

// process has the workers do the tasks' work, until the next barrier is full or the round is over.
func (s *service) process() {
	if !slices.ContainsFunc(s.tasks, (*runningTask).hasWork) {
		return
	}
	var next, pending atomic.Int64
	pending.Store(int64(s.pendingBytes()))
	busy := slices.DeleteFunc(slices.Clone(s.tasks), func(t *runningTask) bool { return !t.hasWork() })
	survey := s.survey(s.peers())
	deadline := time.Now().Add(longestRound)
	first := s.turn
	allowance := int64(s.allowance())
	work := func(w *worker) {
		goesOn := func() bool { return pending.Load() < allowance && time.Now().Before(deadline) }
		for goesOn() {
			i := int(next.Add(1)) - 1
			if i >= len(busy) {
				return
			}
			for t := busy[(first+i)%len(busy)]; t.hasWork() && goesOn(); {
				before := t.pendingBytes()
				w.step(t)
				if t.role == source {
					t.paused = t.lead.Ahead(survey)
				}
				pending.Add(int64(t.pendingBytes() - before))
			}
		}
	}
	var others sync.WaitGroup
	for _, w := range s.workers[1:min(len(s.workers), len(busy))] {
		others.Go(func() { work(w) })
	}
	work(s.workers[0])
	others.Wait()
	s.turn = 0
	if !time.Now().Before(deadline) {
		s.turn = (first + int(next.Load())) % len(busy)
	}
}

// publish gives a barrier the newest value of each key that has changed in a running
// aggregate. If they are more than was reckoned with, the others wait for the next.
func (s *service) publish() {
	for _, t := range s.tasks {
		if t.state == nil || t.state.Unsent() == 0 {
			continue
		}
		t.state.Publish()
		for t.state.Backlog() && s.pendingBytes() < 2*s.room {
			s.workers[0].step(t)
		}
	}
}

// fieldsGrace is how long a field has to appear, from the first record.
const fieldsGrace = 10 * time.Second

// checkFields warns, once, of fields that no record has had.
func (s *service) checkFields() {
	if s.fieldsChecked {
		return
	}
	var censuses []*decode.Census
	for _, w := range s.workers {
		censuses = append(censuses, w.engine.Census())
	}
	missing, records := decode.MissingFields(censuses...)
	s.warnings.MissingFields(missing, records)
	s.fieldsChecked = records > 0
}
