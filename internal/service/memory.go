package service

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/sessionizer/sessionizer/internal/base/retry"
	"github.com/sessionizer/sessionizer/internal/consume"
	"github.com/sessionizer/sessionizer/internal/engine"
	"github.com/sessionizer/sessionizer/internal/statestore"
)

// The shares of the memory's budget, in percent, at which the service slows down, and stops.
const (
	tightShare = 70
	fullShare  = 85
	// A smaller state is no reason to stop: what fills the memory then is records in passing.
	blamedShare = 40
)

const moreMemory = "Nothing is lost. Raise SESSIONIZER_MEMORY_LIMIT and the container's memory, or run more replicas"

func size[T int | int64](bytes T) string { return humanize.IBytes(uint64(max(bytes, 0))) }

// over reports whether so many more bytes would take the process beyond a share of its budget.
func (s *setup) over(share, more int64, fresh bool) bool {
	return s.Memory.Limit > 0 && s.Memory.Used(fresh)+more > s.Memory.Budget()/100*share
}

// roomFor returns how much one barrier may hold. It is in memory several times over,
// beside the next, and stands for several times as much new state.
func roomFor(limit int64) int {
	if limit == 0 {
		return barrierBytes
	}
	return int(min(barrierBytes, limit/48))
}

// fetchFor returns how much to fetch from a broker at once. Small records that compress well take a hundred times that.
func fetchFor(limit int64) int32 {
	if limit == 0 {
		return consume.FetchBytes
	}
	return int32(min(consume.FetchBytes, limit/1024))
}

// pressure is how short memory is.
type pressure uint8

const (
	ample pressure = iota
	tight          // processing takes turns with small barriers
	spent          // processing waits for the restores, whose checkpoints are in memory too
)

// governMemory slows the service down near its limit. At the limit it commits, and stops if the state is to blame.
func (s *service) governMemory() error {
	before := s.pressure
	s.pressure = ample
	if !s.over(tightShare, 0, false) {
		return nil
	}
	s.pressure = tight
	s.commitDue = s.commitDue || before == ample
	if time.Since(s.warnedOfMemory) >= time.Minute {
		s.warnedOfMemory = time.Now()
		s.Logger.Warn("memory is running short, so reading slows down", "used", size(s.Memory.Used(false)), "limit", size(s.Memory.Limit), "largest_keys", s.largestKeys())
	}
	if !s.over(fullShare, 0, false) {
		return nil
	} else if len(s.restoring) > 0 {
		s.pressure = spent
		return nil
	}
	var held, bytes int
	for _, t := range s.tasks {
		if t.state != nil {
			held = held + t.size().Held() + t.size().Keys
			bytes = bytes + t.state.Bytes()
		}
	}
	if int64(bytes) < s.Memory.Budget()/100*blamedShare {
		return nil
	}
	if err := s.commitAll(); err != nil || !s.over(fullShare, 0, true) {
		return s.resumeAfter(err)
	}
	return retry.Fatal(fmt.Errorf("the state does not fit in memory: %d windows, rows and keys take about %s, and the service %s in all, "+
		"which leaves too little of its limit of %s to work in. The largest keys are %s. %s",
		held, size(bytes), size(s.Memory.Used(false)), size(s.Memory.Limit), s.largestKeys(), moreMemory))
}

func (s *service) largestKeys() string {
	const shown = 5
	var all []engine.KeySize
	for _, t := range s.tasks {
		if t.state != nil {
			all = append(all, t.state.LargestKeys(shown)...)
		}
	}
	slices.SortStableFunc(all, func(a, b engine.KeySize) int { return cmp.Compare(b.Bytes, a.Bytes) })
	var texts []string
	for _, k := range all[:min(shown, len(all))] {
		texts = append(texts, fmt.Sprintf("%.80q (%s)", k.Key, size(k.Bytes)))
	}
	return cmp.Or(strings.Join(texts, ", "), "none")
}

// concurrentLoads bounds the memory that encoded checkpoints take.
const concurrentLoads = 4

// reserve waits for its turn to load a chain, and refuses one that would not fit.
func (s *setup) reserve(ctx context.Context, pointer statestore.Pointer) (release func(), err error) {
	// Memory counts free slots too, and a pointer may not have it. So the stored bytes bound it, or stand in.
	const usualGrowth, mostGrowth = 3, 10
	stored := pointer.BaseBytes + pointer.DeltaBytes
	need := stored + min(cmp.Or(pointer.Memory, usualGrowth*stored), mostGrowth*stored)
	turns := int64(1)
	if s.over(tightShare, concurrentLoads*need, false) {
		turns = concurrentLoads
	}
	if err := s.loading.Acquire(ctx, turns); err != nil {
		return nil, err
	}
	release = func() {
		if turns > 1 {
			runtime.GC() // so that the next sees what this one has taken
		}
		s.loading.Release(turns)
	}
	if s.over(100, need, false) && s.over(100, need, true) {
		release()
		return nil, retry.Fatal(fmt.Errorf("its state does not fit in memory: restoring it takes about %s, beside the %s in use, and the limit is %s. %s",
			size(need), size(s.Memory.Used(false)), size(s.Memory.Limit), moreMemory))
	}
	return release, nil
}
