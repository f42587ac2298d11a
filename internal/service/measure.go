package service

import (
	"math"
	"time"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/service/status"
	"github.com/sessionizer/sessionizer/internal/service/telemetry"
)

// stuckAfter is when a barrier in flight becomes the reason that nothing comes out.
const stuckAfter = 5 * time.Second

// measure sets the gauges, and posts a snapshot for the status page.
func (s *service) measure() {
	if s.watcher.hung() {
		s.lastEnds = observation{}
		s.warnings.Warn("the brokers keep their answers waiting; the input is not idle meanwhile")
	} else if s.lastEnds.asked.IsZero() {
		return
	}
	s.watcher.curious.Store(len(s.tasks) < len(s.layout.tasks))
	now := time.Now()
	partitions := make([]status.Partition, len(s.layout.tasks))
	for i, p := range s.layout.tasks {
		partitions[i] = s.describe(p, i >= len(s.layout.inputs))
	}
	verdict := s.judge.Hear(now, partitions)
	totals := s.totals()
	m := s.Telemetry.Metrics
	m.SetTotals(totals)
	for _, t := range s.tasks {
		if t.end != math.MaxInt64 {
			m.SetLag(t.partition, max(0, t.end-t.queue.Position()))
		}
		if watermark := t.clock.Time().Watermark; watermark != operator.NoWatermark {
			m.SetWatermark(t.partition, watermark, now)
		}
		m.SetFlow(t.partition, telemetry.Flow{
			Records: t.queue.Len(), Bytes: t.queue.Bytes(), Idle: t.idle, Paused: t.paused || t.waiting, HoldsTime: partitions[t.number].HoldsTime,
		})
	}
	s.Telemetry.Board.Post(status.Snapshot{Taken: status.At(now), Phase: s.phase(), Time: verdict, Partitions: partitions, State: status.State{
		OpenWindows: totals.Open, ClosedWindows: totals.Closed, WaitingEvents: totals.Waiting, RunningKeys: totals.Keys,
		Bytes: totals.StateBytes, MemoryLimit: totals.MemoryLimit, MemoryShort: totals.MemoryShort,
	}})
}

func (s *service) totals() telemetry.Totals {
	totals := telemetry.Totals{
		Tasks: len(s.tasks), MemoryLimit: s.Memory.Limit, MemoryShort: s.pressure != ample, KafkaReachable: s.lastEnds.complete, BarrierAge: s.barrierAge(),
	}
	for _, t := range s.tasks {
		if t.sender != nil {
			rows, bytes := t.sender.Pending()
			totals.ShuffleRows = totals.ShuffleRows + rows
			totals.ShuffleBytes = totals.ShuffleBytes + bytes
		}
		if t.state != nil {
			totals.Size, totals.SeenIDs = totals.Plus(t.state.Size()), totals.SeenIDs+t.state.SeenIDs()
			totals.StateBytes += int64(t.state.Bytes())
		}
	}
	return totals
}

func (s *service) barrierAge() time.Duration {
	if s.barrier == nil {
		return 0
	}
	return time.Since(s.barrier.frozen)
}

func (s *service) phase() status.Phase {
	switch {
	case !s.assignment.Joined:
		return status.Joining
	case !s.ready():
		return status.Restoring
	}
	return status.Running
}

// describe has this replica's own tasks as they are now, and the others as they last committed.
func (s *service) describe(p record.Partition, shuffle bool) status.Partition {
	d := status.Partition{
		Topic: p.Topic, Number: p.Number, Shuffle: shuffle, Local: s.assignment.Partitions[p], Offset: status.Unknown, End: status.Unknown, Watermark: status.Never,
	}
	end, answered := s.lastEnds.ends[p]
	if limit, limited := s.ends[p]; limited {
		end = limit
	}
	var (
		t         *runningTask
		committed standing
	)
	commits := s.watcher.lastCommits.Load()
	if commits != nil {
		committed = (*commits)[p]
	}
	if at, running := s.find(p); running {
		t = s.tasks[at]
		d.Offset, d.Watermark, d.Held = status.Count(t.queue.Position()), status.Instant(t.clock.Time().Watermark), t.size().Held()
	} else if committed.known {
		d.Offset = status.Count(committed.offset)
		d.Held = committed.Open
		if committed.Watermark != 0 {
			d.Watermark = status.Instant(committed.Watermark)
		}
	}
	if answered {
		d.End = status.Count(end)
	}
	switch {
	case !answered:
		d.Known = status.Unreachable
	case t == nil && d.Local:
		d.Known = status.Loading
	case t == nil && commits == nil:
		d.Known = status.Unseen
	case t != nil && s.barrierAge() > stuckAfter:
		d.Known = status.Committing
	case t != nil && t.waiting:
		d.Known = status.NeedsSchema
	case t != nil && t.paused:
		d.Known = status.Paused
	case shuffle && committed.known && end-committed.offset > s.layout.maxUnread():
		d.Known = status.Congested
	case t != nil && t.idle, t == nil && committed.Idle && committed.offset >= end:
		d.Known = status.Idle
	}
	return d
}

// lookUp answers the status page from memory, which is ahead of the last commit.
func (s *service) lookUp(l *status.Lookup) {
	began := time.Now()
	for _, t := range s.tasks {
		if t.state != nil {
			l.Add(t.partition, t.state.Inspect(l.Key))
		}
	}
	holding := s.layout.tasks
	if !s.layout.inputsHoldState() {
		holding = s.layout.receivers()
	}
	l.Done(len(holding), time.Since(began))
}
