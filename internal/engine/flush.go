package engine

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/sessionizer/sessionizer/internal/data/wire"
	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/sql/plan"
)

// A flush raises the watermarks of a State's stages until they hold nothing, and then takes each stage back to
// its time from before. So later events are judged as if time had never moved, and open new windows.
//
// The raised watermarks stay inside the State: its Time, its Sender's time and its seen ids are left alone. A flush
// that has begun is a backlog until it has ended, also after a restore, so no event meets a raised watermark.

// flushState is what a State remembers of its flushes.
type flushState struct {
	count  uint64       // of the flushes that have ended
	active bool         // another flush has begun
	stages []stageFlush // by operator
}

// stageFlush is what a State remembers of the flushes of one stage.
type stageFlush struct {
	// lastStart is no lower than the start of any window that had come out when the last flush ended.
	lastStart int64

	// These are set only during a flush.
	nextLastStart int64         // the lastStart after this flush, as far as its results have come
	before        operator.Time // the stage's time when the flush began
}

func newFlushState(stages int) flushState {
	return flushState{stages: slices.Repeat([]stageFlush{{lastStart: operator.NoWatermark}}, stages)}
}

// Flush begins to close every window, and to release every waiting row. It leaves them as a backlog. It does
// nothing, and reports false, if the state holds nothing or has a backlog already.
func (s *State) Flush() bool {
	if s.Backlog() || s.Size().Held() == 0 {
		return false
	}

	s.isSaved = false
	s.flush.active = true
	for i, op := range s.operators {
		stage := &s.flush.stages[i]
		stage.before = operator.Time{Watermark: op.Watermark(), Expiry: op.Expiry()}
		// A window that has closed already has an end at or below the watermark.
		stage.nextLastStart = max(stage.lastStart, operator.Shift(op.Watermark(), -1))
		op.BeginFlush(stage.before)
	}
	s.continueFlush()
	return true
}

// continueFlush raises the watermark until an operator has work, or else ends the flush in progress. It takes
// several rounds, since one stage's results open windows in the next.
func (s *State) continueFlush() {
	for s.flush.active && !s.operatorsHaveBacklog() {
		if s.Size().Held() == 0 {
			s.endFlush()
			return
		}

		first := s.operators[0]
		before := first.Watermark()
		first.Raise(operator.Shift(s.Horizon().Expire, -s.job.watermarkLag(s.From)))
		s.propagateWatermarks()
		if first.Watermark() == before && !s.operatorsHaveBacklog() {
			panic(fmt.Sprintf("engine: %+v are held beyond the horizon of a flush", s.Size()))
		}
	}
}

// endFlush takes each stage back to its time from before the flush. No stage may hold anything.
func (s *State) endFlush() {
	for i := range s.operators {
		stage := &s.flush.stages[i]
		if !s.operators[i].OutlivesFlush() {
			s.operators[i] = s.job.newOperator(s.Part, s.From+i)
			s.operators[i].BeginBase() // a base may be in progress
			s.operators[i].BeginFlush(stage.before)
		}
		s.operators[i].EndFlush()
		*stage = stageFlush{lastStart: stage.nextLastStart}
	}
	s.flush.active = false
	s.flush.count++
	s.followHolds()
	s.propagateWatermarks()
}

// firstStageTime returns the first stage's time, without what a flush in progress has added.
func (s *State) firstStageTime() operator.Time {
	if s.flush.active {
		return s.flush.stages[0].before
	}
	return operator.Time{Watermark: s.operators[0].Watermark(), Expiry: s.operators[0].Expiry()}
}

// renumbering gives a window another number, and so another _id, if a flush may have closed an earlier window with
// the same key and start. No window outlives a flush, so all panes of a window get the same number.
type renumbering struct {
	flushes   uint64
	lastStart int64
}

// flushStride spreads the flushes over the numbers, far from any number that an operator gives. It is odd, so no
// two counts of flushes have the same multiple. The ids of results depend on it.
const flushStride = 0x9e3779b97f4a7c15

// shift returns what to add to the number of a window with the given start.
func (r renumbering) shift(start int64) uint64 {
	if start > r.lastStart {
		return 0
	}
	return r.flushes * flushStride
}

// apply changes the numbers of some results.
func (r renumbering) apply(results *operator.Output) {
	if r.flushes == 0 {
		return
	}
	numbers := results.Results[plan.EncodedKeyColumn].AllBits()
	for row, start := range results.Results[plan.StartColumn].AllBits() {
		numbers[row] += int64(r.shift(start))
	}
}

// renumberingOf returns the renumbering of one of the state's stages.
func (s *State) renumberingOf(stage int) renumbering {
	if !s.job.stage(stage).HasWindow() { // a key of a running aggregate outlives a flush, and keeps its _id
		return renumbering{}
	}
	return renumbering{flushes: s.flush.count, lastStart: s.flush.stages[stage-s.From].lastStart}
}

// renumber applies a stage's renumbering to its results, and returns it. During a flush it also notes their starts.
func (s *State) renumber(stage int, results *operator.Output) renumbering {
	if starts := results.Results[plan.StartColumn].AllBits(); s.flush.active && len(starts) > 0 {
		flushed := &s.flush.stages[stage-s.From]
		flushed.nextLastStart = max(flushed.nextLastStart, slices.Max(starts))
	}
	r := s.renumberingOf(stage)
	r.apply(results)
	return r
}

// appendSection appends the whole flushState to a checkpoint, unless there has been no flush.
func (f *flushState) appendSection(dst []byte) []byte {
	if f.count == 0 && !f.active {
		return dst
	}
	return wire.AppendSection(dst, wire.Flushes, func(dst []byte) []byte {
		dst = binary.AppendUvarint(dst, f.count)
		for _, stage := range f.stages {
			dst = binary.AppendVarint(dst, stage.lastStart)
		}
		if !f.active {
			return dst
		}
		for _, stage := range f.stages {
			dst = binary.AppendVarint(dst, stage.nextLastStart)
			dst = binary.AppendVarint(dst, stage.before.Watermark)
			dst = binary.AppendVarint(dst, stage.before.Expiry)
		}
		return dst
	})
}

// restore reads the content of a section that appendSection wrote.
func (f *flushState) restore(content []byte) error {
	r := wire.NewReader(content)
	f.count = r.Uvarint()
	for i := range f.stages {
		f.stages[i] = stageFlush{lastStart: r.Varint()}
	}

	f.active = r.Len() > 0
	if !f.active {
		return r.End()
	}
	for i := range f.stages {
		stage := &f.stages[i]
		stage.nextLastStart = r.Varint()
		stage.before.Watermark = r.Varint()
		stage.before.Expiry = r.Varint()
		if !stage.before.IsValid() {
			r.Fail()
		}
	}
	return r.End()
}

// restoreFlushes reads a checkpoint's section of flushes, and prepares the operators for that checkpoint.
func (s *State) restoreFlushes(content []byte) error {
	was := s.flush
	if err := s.flush.restore(content); err != nil {
		return err
	}

	if s.flush.count != was.count {
		for i, op := range s.operators {
			if !op.OutlivesFlush() { // the sections so far are those of an operator that has been discarded
				s.operators[i] = s.job.newOperator(s.Part, s.From+i)
			} else if was.active {
				op.EndFlush()
			}
		}
		s.followHolds()
	} else if was.active && !s.flush.active {
		return wire.ErrMalformed
	}
	s.resumeFlush()
	return nil
}

// resumeFlush tells operators that are being restored of any flush in progress.
func (s *State) resumeFlush() {
	if !s.flush.active {
		return
	}
	for i, op := range s.operators {
		op.BeginFlush(s.flush.stages[i].before)
	}
}
