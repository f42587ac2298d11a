package exchange

import (
	"math"
	"time"

	"github.com/sessionizer/sessionizer/internal/session"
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
	p.Time, p.Idle = p.lower(earlier.Time), p.Idle && earlier.Idle
	return p
}

// Survey sums the sources up.
type Survey struct {
	slowest int64 // the watermark that the others must not get far ahead of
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
	v := Survey{slowest: math.MaxInt64, allIdle: true, lowest: Time{math.MaxInt64, math.MaxInt64}, highest: NoTime}
	for _, p := range peers {
		if v.highest = v.highest.higher(p.Time); !p.Idle {
			v.allIdle, v.lowest = false, v.lowest.lower(p.Time)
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
	ends := s.lasting && v.highest.Earned > s.earned
	s.lasting, s.earned = !ends && (s.lasting || v.allIdle), v.highest.Earned
	return ends
}

// Follow keeps an idle source from holding the others back. If all are idle it
// moves on by the time that has elapsed, but not beyond the horizon.
func (s *Sender) Follow(v Survey, elapsed time.Duration, horizon int64) {
	if !v.allIdle {
		s.time = s.time.higher(v.lowest)
		return
	}
	if s.time.Watermark != session.NoWatermark {
		s.time.Watermark = max(s.time.Watermark, min(s.time.Watermark+elapsed.Microseconds(), horizon))
	}
	s.time = s.time.higher(v.highest)
}

// Flush raises the source's time to a horizon.
func (s *Sender) Flush(horizon int64) { s.time = s.time.higher(Time{horizon, horizon}) }

// stretch says that so many rows had been routed when the watermark was so high.
type stretch struct{ watermark, routed int64 }

func (s *Sender) noteLead(rows int) {
	if s.rowsSent += int64(rows); rows > 0 {
		s.lead.Push(stretch{s.time.Watermark, s.rowsSent})
	}
}

// Ahead reports whether the source must pause, because it has sent its share of
// rows beyond the slowest. Those rows' windows cannot close until that catches up.
func (s *Sender) Ahead(v Survey) bool {
	// Another replica's progress shows only at its commits, so a share must be
	// about what a source reads between two of them.
	const inAll, least, most = 1 << 20, 1 << 14, 1 << 18
	for q := &s.lead; q.Head() < q.Tail() && q.At(q.Head()).watermark <= v.slowest; q.Pop() {
		s.matched = q.At(q.Head()).routed
	}
	share := int64(min(max(inAll/s.shape.Sources, least), most))
	if s.ahead { // each pause wastes a fetch, so it lasts until there is room for many
		share /= 2
	}
	s.ahead = s.rowsSent-s.matched >= share
	return s.ahead
}
