package exchange

import (
	"math"
	"time"

	"github.com/sessionizer/sessionizer/internal/data/slab"
	"github.com/sessionizer/sessionizer/internal/operator"
)

// Peer is what is known of a source. It may be out of date, which can only hold
// time back: receivers wait for the source's own word in any case.
type Peer struct {
	Time
	Idle   bool
	Unread bool // it has records to read
	AtEnd  bool // of its partition, so it will be idle unless more come
}

// Before returns the Peer as far as it had got at an earlier time too.
func (p Peer) Before(earlier Peer) Peer {
	p.Time = p.Min(earlier.Time)
	p.Idle = p.Idle && earlier.Idle
	return p
}

// Survey sums the sources up.
type Survey struct {
	slowest int64 // the watermark that the others must not get far ahead of
	sources int
	allIdle bool
	lowest  Time // among those that are not idle
	highest Time
}

// longestWait is the longest idle timeout for which reading may stall.
const longestWait = 5 * time.Minute

// NewSurvey takes every source. The slowest is the lowest that has records to
// read. One at its end holds time back too until it is idle, so it also counts,
// but only against those that are further ahead than live traffic gets meanwhile.
func NewSurvey(peers []Peer, idleTimeout time.Duration) Survey {
	v := Survey{sources: len(peers), slowest: math.MaxInt64, allIdle: true, lowest: Time{math.MaxInt64, math.MaxInt64}, highest: NoTime}
	for _, p := range peers {
		v.highest = v.highest.Max(p.Time)
		if !p.Idle {
			v.allIdle, v.lowest = false, v.lowest.Min(p.Time)
		}
		if p.Unread {
			v.slowest = min(v.slowest, p.Watermark)
		} else if p.AtEnd && !p.Idle && idleTimeout > 0 && idleTimeout <= longestWait {
			v.slowest = min(v.slowest, p.Watermark+idleTimeout.Microseconds())
		}
	}
	return v
}

// Silence tells when the input resumes after every source has been idle.
type Silence struct {
	lasting bool
	earned  int64 // the highest then
}

// Ends takes each Survey in turn, and reports whether events have just moved time on again.
func (s *Silence) Ends(v Survey) bool {
	ends := s.lasting && v.highest.EventWatermark > s.earned
	s.lasting = !ends && (s.lasting || v.allIdle)
	s.earned = v.highest.EventWatermark
	return ends
}

// Follow returns the time that keeps an idle source from holding the others back.
// If all are idle it moves on by what has elapsed, but not beyond the horizon.
func (v Survey) Follow(t Time, elapsed time.Duration, horizon int64) Time {
	if !v.allIdle {
		return t.Max(v.lowest)
	}
	if t.Watermark != operator.NoWatermark {
		t.Watermark = max(t.Watermark, min(t.Watermark+elapsed.Microseconds(), horizon))
	}
	return t.Max(v.highest)
}

// Lead counts the rows that a source has read beyond the slowest.
type Lead struct {
	stretches slab.Queue[stretch]
	rows      int64 // in all
	matched   int64 // of those, how many every slower source has caught up with
	ahead     bool
}

// stretch says that so many rows had been read when the watermark was so high.
type stretch struct{ watermark, rows int64 }

// Note counts rows that have taken the source to a watermark.
func (l *Lead) Note(watermark int64, rows int) {
	l.rows += int64(rows)
	if rows > 0 {
		l.stretches.Push(stretch{watermark, l.rows})
	}
}

// Ahead reports whether the source must pause, because it has read its share of
// rows beyond the slowest. Those rows' windows cannot close until that catches up.
func (l *Lead) Ahead(v Survey) bool {
	// Another replica's progress shows only at its commits, so a share must be
	// about what a source reads between two of them.
	const inAll, least, most = 1 << 20, 1 << 14, 1 << 18
	for q := &l.stretches; q.Head() < q.Tail() && q.At(q.Head()).watermark <= v.slowest; q.Pop() {
		l.matched = q.At(q.Head()).rows
	}
	share := int64(min(max(inAll/max(v.sources, 1), least), most))
	if l.ahead { // each pause wastes a fetch, so it lasts until there is room for many
		share /= 2
	}
	l.ahead = l.rows-l.matched >= share
	return l.ahead
}
