// Package shrink decides when a replica gives back what a peak has left: in a task's memory, in its chain, and in the
// process's buffers. It reads no clock and does no I/O.
//
// Giving back costs time in proportion to what is still held, and is wasted if the load returns. So a surplus must be
// large, and must have lasted, unless memory is short.
package shrink

import "time"

// Urgency says how much the replica needs the memory.
type Urgency uint8

const (
	// Calm means that there is enough memory.
	Calm Urgency = iota
	// Soon means that memory is tight, or that a task waits for it.
	Soon
	// Now means that otherwise a task must wait.
	Now
)

// Patience is how long a surplus lasts before it is given back, where there is enough memory. It outlasts the half
// minute in which windows of a minute fill their slots again, and leaves time to finish within a minute of a peak.
const Patience = 35 * time.Second

// minSurplusBytes is about what an operator takes with a single key.
const minSurplusBytes = 256 << 10

// rules has, for each Urgency, how long a surplus must last, and what part of the whole it must be.
var rules = [...]struct {
	patience time.Duration
	oneIn    int64
}{
	Calm: {patience: Patience, oneIn: 2},
	Soon: {patience: 2 * time.Second, oneIn: 4},
	Now:  {patience: 0, oneIn: 16},
}

func (u Urgency) isSurplus(part, whole int64) bool {
	return part >= max(minSurplusBytes, whole/rules[u].oneIn)
}

// spell times an unbroken run of looks that have found a surplus.
type spell struct{ since time.Time }

// lasted takes a look, and reports whether the run is long enough. The next look then starts a new run.
func (s *spell) lasted(found bool, urgency Urgency, now time.Time) bool {
	if found && s.since.IsZero() {
		s.since = now
	}
	lasted := found && now.Sub(s.since) >= rules[urgency].patience
	if lasted || !found {
		s.since = time.Time{}
	}
	return lasted
}

// Usage is the memory of one task, in bytes.
type Usage struct {
	Bytes int64 // that the state takes
	Spare int64 // the part of Bytes that a compaction would give back
	Peak  int64 // the most that the state would take during a restore of the committed chain

	HasHalved bool // half of the windows, rows and keys of a peak have gone, or more
}

// Held returns the bytes that the state would take after a compaction.
func (u Usage) Held() int64 { return u.Bytes - u.Spare }

// HasOldPeak reports whether a base would make a restore take much less.
func (u Usage) HasOldPeak(urgency Urgency) bool { return urgency.isSurplus(u.Peak-u.Held(), u.Peak) }

// Debt returns how much more a restore would take than the task takes now. A base clears it.
func (u Usage) Debt() int64 {
	if !u.HasOldPeak(Now) {
		return 0
	}
	return max(0, u.Peak-u.Bytes)
}

// Work is what is due for one task.
type Work struct {
	Compact bool // the state, which gives back memory
	Rebase  bool // the chain, which gives back Redis, the journal, and the memory of the next restore
}

// Tracker follows one task. The zero Tracker has seen nothing.
type Tracker struct {
	spare, oldPeak spell
	// stuck is the part of Usage.Spare that the last compaction did not give back.
	stuck int64
}

// Review takes a look at the task. The caller repeats it about once a second, and does the work.
func (t *Tracker) Review(usage Usage, urgency Urgency, now time.Time) Work {
	t.stuck = min(t.stuck, usage.Spare)

	// Expired sessions and remembered ids outlast their windows, and may outweigh all that those have left spare.
	// So once half of the windows have gone, a small surplus is enough.
	bySize := urgency
	if usage.HasHalved {
		bySize = Now
	}
	compact := t.spare.lasted(bySize.isSurplus(usage.Spare-t.stuck, usage.Bytes), urgency, now)
	rebase := t.oldPeak.lasted(usage.HasOldPeak(bySize), urgency, now)
	// A base that was written while the windows closed has many keys twice, though its peak of memory is no higher.
	isChainStale := usage.HasHalved || usage.HasOldPeak(Now)
	return Work{Compact: compact, Rebase: rebase || compact && isChainStale}
}

// Compacted takes the task's usage just after a compaction.
func (t *Tracker) Compacted(usage Usage) { t.stuck = usage.Spare }

// minEbbBytes is the least fall that is worth a garbage collection.
const minEbbBytes = 1 << 20

// Ebb tells when a number of bytes has fallen from a peak, and stayed down. The zero Ebb has seen nothing.
type Ebb struct {
	highest int64
	low     spell
}

// Review takes the present number, and reports true once for each fall to half or less.
func (e *Ebb) Review(bytes int64, now time.Time) bool {
	e.highest = max(e.highest, bytes)
	hasEbbed := e.low.lasted(e.highest-bytes >= max(minEbbBytes, bytes), Calm, now)
	if hasEbbed {
		e.highest = bytes
	}
	return hasEbbed
}
