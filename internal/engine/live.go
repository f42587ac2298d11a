package engine

import (
	"slices"
	"strings"

	"github.com/sessionizer/sessionizer/internal/data/groupkey"
	"github.com/sessionizer/sessionizer/internal/data/wire"
	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/sql/plan"
)

// A key's live value is its newest open window in the last stage. Only three things change that: a row of the key,
// a result of the key, and a removal that gives no result, as under STATE_TTL or FORGET_WHEN. The stage's batches
// show the first two, and its checkpoints the third. The other entries of a checkpoint say nothing new, and a base
// repeats keys that have not changed. So those entries count only in a rewrite, which lists every key through a base.

// HasLiveValues reports whether the results are windows or running aggregates, which a key has before they come out.
func (j *Job) HasLiveValues() bool { return j.Plan.Last().Kind == plan.Aggregating }

// rewritePhase says how far the listing of every key has got.
type rewritePhase uint8

const (
	awaitingBase rewritePhase = iota // a base in progress may have passed some keys already
	sweeping
	lastSlice // the next checkpoint completes the base
	listed
)

// firstValueBytes stands for the size of a live value until some have been rendered.
const firstValueBytes = 384

// LiveKeys lists the keys of a State whose live values are due to be written. A nil LiveKeys lists nothing.
type LiveKeys struct {
	state   *State
	layout  groupkey.Layout
	flushes uint64 // that had ended when the list began

	changed    keyQueue
	swept      keyQueue // for the rewrite
	phase      rewritePhase
	valueBytes int // about the size of a key and its value
}

// TrackLiveKeys begins a new list, in place of any other. The list takes every key that changes from now on, and
// every key at all during the next base. The State must run the last stage of a job that HasLiveValues.
func (s *State) TrackLiveKeys() *LiveKeys {
	s.live = &LiveKeys{
		state:      s,
		layout:     groupkey.Layout(len(s.job.Plan.Last().Keys)),
		flushes:    s.flush.count,
		valueBytes: firstValueBytes,
	}
	return s.live
}

// Stop has the State list no more keys.
func (k *LiveKeys) Stop() {
	if k.state.live == k {
		k.state.live = nil
	}
}

// Changes returns how many changed keys have yet to be rendered.
func (k *LiveKeys) Changes() int { return len(k.changed.keys) }

// IsRewritten reports whether every key has been rendered since the list began.
func (k *LiveKeys) IsRewritten() bool { return k.phase == listed && len(k.swept.keys) == 0 }

// MayLackRemovals reports whether a flush has ended since the list began. A flush may discard an operator, and with
// it the removals that no checkpoint has had.
func (k *LiveKeys) MayLackRemovals() bool { return k.state.flush.count != k.flushes }

// pendingBytes estimates the values of the changed keys.
func (k *LiveKeys) pendingBytes() int {
	if k == nil {
		return 0
	}
	return len(k.changed.keys) * k.valueBytes
}

// noteRows takes the batch that any stage has just been given.
func (k *LiveKeys) noteRows(given *stageRunner) {
	if k == nil || given.stage != k.state.job.Plan.Last() {
		return
	}
	for _, row := range given.batch.Rows {
		k.changed.add(given.batch.Keys.EncodedKey(int(row)))
	}
}

// noteResults takes what the last stage has just yielded.
func (k *LiveKeys) noteResults(last *stageRunner) {
	if k == nil {
		return
	}
	keys := &last.output.Results[plan.EncodedKeyColumn]
	for row := range keys.Len() {
		k.changed.add(keys.Text(row))
	}
}

func (k *LiveKeys) beginBase() {
	if k != nil && k.phase != listed {
		k.phase = sweeping
	}
}

// limitSweep keeps the base of a rewrite from listing keys faster than they are rendered.
func (k *LiveKeys) limitSweep(bytes int) int {
	if k != nil && k.phase == sweeping && len(k.swept.keys) > 0 {
		return 1
	}
	return bytes
}

// noteSweep passes on whether the next checkpoint completes the base.
func (k *LiveKeys) noteSweep(complete bool) bool {
	if k != nil && k.phase == sweeping && complete {
		k.phase = lastSlice
	}
	return complete
}

// noteSection takes the section that the last operator has just written.
func (k *LiveKeys) noteSection(section []byte) {
	if k == nil {
		return
	}
	isRewriting := k.phase == sweeping || k.phase == lastSlice
	operator.Keys(wire.NewReader(section).Section(), k.layout, func(encodedKey string, entry []byte) {
		kind := operator.EntryKind(wire.NewReader(entry).Bytes()[0])
		if kind == operator.WindowRemoved || kind == operator.KeyRemoved {
			k.changed.add(encodedKey)
		} else if kind == operator.WindowEntry && isRewriting {
			k.swept.add(encodedKey)
		}
	})
	if k.phase == lastSlice {
		k.phase = listed
	}
}

// keyQueue holds distinct encoded keys, in order of arrival.
type keyQueue struct {
	keys []string
	has  map[string]struct{}
}

func (q *keyQueue) add(key string) {
	if _, isQueued := q.has[key]; isQueued {
		return
	}
	if q.has == nil {
		q.has = map[string]struct{}{}
	}
	key = strings.Clone(key)
	q.has[key] = struct{}{}
	q.keys = append(q.keys, key)
}

// drop forgets the first keys, and keeps none of their text.
func (q *keyQueue) drop(count int) {
	switch {
	case count < len(q.keys):
		for _, key := range q.keys[:count] {
			delete(q.has, key)
		}
	case cap(q.keys) > 4*count: // the room for the busiest barrier is not worth keeping
		*q = keyQueue{}
		return
	default:
		clear(q.has)
	}
	q.keys = slices.Delete(q.keys, 0, count)
}
