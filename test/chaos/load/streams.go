// Package load makes seeded events, and writes them to Kafka at a steady rate.
package load

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sessionizer/sessionizer/test/chaos/oracle"
)

// Shape is what all streams have in common. Event time starts at oracle.Epoch,
// and keeps the clock's pace while Rate events are written a second.
type Shape struct {
	Seed       uint64
	Rate       int64
	Partitions int32
	Scattered  bool // whether a user's events go to any partition, and not all to the same
}

// Time returns the time of event n, before any disorder.
func (s Shape) Time(n int64) time.Time {
	return oracle.Epoch.Add(time.Duration(n) * time.Second / time.Duration(s.Rate))
}

// Events returns how many events are written in d.
func (s Shape) Events(d time.Duration) int64 { return s.Rate * d.Milliseconds() / 1000 }

// Stream returns record n. The same n always gives the same record, and no two records have the same key.
type Stream func(n int64) *kgo.Record

func (s Shape) record(random *rand.Rand, n, user int64, at time.Time) *kgo.Record {
	partition := int32(user % int64(s.Partitions))
	if s.Scattered {
		partition = random.Int32N(s.Partitions)
	}
	return &kgo.Record{
		Partition: partition,
		Key:       strconv.AppendInt(nil, n, 10),
		Value: fmt.Appendf(nil, `{"user":%d,"ts":%d,"id":%d,"cents":%d}`,
			user, at.UnixMilli(), n, random.IntN(10_000)),
	}
}

func (s Shape) random(n int64) *rand.Rand { return rand.New(rand.NewPCG(s.Seed, uint64(n))) }

// Mix says what a stream of visits has besides its ordinary users. Its zero value adds nothing.
type Mix struct {
	// Straggle is the most by which one event in ten comes late.
	Straggle time.Duration
	// Scouts adds users with a single event, which is always scoutLead later than the worst straggler. They are one
	// event in twenty, so a delay that covers 99.9% of the events must cover them. The stragglers then have a margin,
	// and so do the scouts, who are late only a whole gap behind the watermark.
	Scouts bool
	// FastDevice adds a user whose clock is 50 minutes fast, with one event in 500.
	FastDevice bool
	// Monitors adds a user to each partition who never pauses.
	Monitors bool
	// Erasures adds a user in every 100 events who has two events, and then asks to be forgotten. Every other one
	// comes back. All the events of such a user are in order, and in one partition.
	Erasures bool
}

const (
	// grain makes times coarse, so that there are ties, and events exactly a gap apart.
	grain     = 20 * time.Millisecond
	scoutLead = 6 * time.Second
	// rampSlope is the event time in which the worst delay grows by one, from zero at oracle.Epoch.
	rampSlope = 3
)

// The users that a Mix adds are far above the ordinary ones.
const (
	fastDevice   = 1<<40 - 1
	firstMonitor = 1 << 40
	firstScout   = 1 << 41
	firstErased  = 1 << 42
)

// worstDelay returns the most by which an event comes late, once the delay has stopped growing.
func (m Mix) worstDelay() time.Duration {
	if m.Scouts {
		return m.Straggle + scoutLead
	}
	return m.Straggle
}

// Disorder returns the most by which an event is behind an earlier one, apart from those that are oracle.Far away.
func (m Mix) Disorder() time.Duration {
	if m.worstDelay() == 0 {
		return oracle.Delay
	}
	return oracle.Delay + m.worstDelay() + grain
}

// Ramp returns the event time that passes before the stream has its full disorder.
func (m Mix) Ramp() time.Duration { return rampSlope * m.worstDelay() }

// Visits returns events out of order, of users who each stay half a minute and have a few
// sessions. One record in a hundred is bad, a tombstone or, from event lateFrom on, late.
func (s Shape) Visits(mix Mix, lateFrom int64) Stream {
	return func(n int64) *kgo.Record {
		random := s.random(n)
		if mix.Erasures && hasErasedUser(n) {
			return s.erasedUserRecord(random, n)
		}
		user, at := s.visitor(mix, random, n)
		r := s.record(random, n, user, at)

		switch roll := random.IntN(1000); {
		case roll == 0: // invalid JSON
			r.Value = r.Value[:len(r.Value)/2]
		case roll == 1: // not an object
			r.Value = fmt.Appendf(nil, `[%d]`, n)
		case roll == 2: // no time
			r.Value = fmt.Appendf(nil, `{"user":%d,"id":%d}`, user, n)
		case roll == 3: // no key
			r.Value = fmt.Appendf(nil, `{"ts":%d,"id":%d}`, at.UnixMilli(), n)
		case roll == 4: // a tombstone
			r.Value = nil
		case roll < 10 && n >= lateFrom: // late
			r = s.record(random, n, user, longAgo)
		}
		return r
	}
}

// The places in each hundred events at which an erased user acts.
const (
	firstVisit  = 3
	secondVisit = 23
	erasure     = 63
	returnVisit = 83
)

func hasErasedUser(n int64) bool {
	return n%100 == firstVisit || n%100 == secondVisit || n%100 == erasure || n%200 == returnVisit
}

func (s Shape) erasedUserRecord(random *rand.Rand, n int64) *kgo.Record {
	s.Scattered = false
	r := s.record(random, n, firstErased+n/100, s.Time(n))
	if n%100 == erasure {
		r.Value = append([]byte(`{"forget":true,`), r.Value[1:]...)
	}
	return r
}

// longAgo is the time of the events that are late in every interleaving.
var longAgo = oracle.Epoch.Add(-2 * oracle.Far)

// visitor returns the user and the time of event n.
func (s Shape) visitor(mix Mix, random *rand.Rand, n int64) (user int64, at time.Time) {
	user = n/10 + random.Int64N(3*s.Rate)
	at = s.Time(n).Add(time.Duration(random.Int64N(int64(oracle.Delay))))

	worst := min(mix.worstDelay(), s.Time(n).Sub(oracle.Epoch)/rampSlope)
	straggle := worst - (mix.worstDelay() - mix.Straggle)
	switch roll := random.IntN(1000); {
	case mix.Monitors && n%10 == 1: // Compaction spares the odd events.
		user = firstMonitor + n/10%int64(s.Partitions)
	case mix.FastDevice && roll < 2:
		user = fastDevice
		at = at.Add(50 * time.Minute)
	case mix.Scouts && roll < 52:
		user = firstScout + n
		at = at.Add(-worst)
	case straggle > 0 && roll >= 900:
		at = at.Add(-time.Duration(random.Int64N(int64(straggle))))
	}
	return user, at.Truncate(grain)
}

// noise returns a record for place n that raises no watermark: a tombstone, a bad record or an old event.
func (s Shape) noise(n int64, partition int32) *kgo.Record {
	random := s.random(n)
	r := s.record(random, n, int64(partition), longAgo)
	r.Partition = partition
	switch random.IntN(3) {
	case 0:
		r.Value = nil
	case 1:
		r.Value = r.Value[:len(r.Value)/2]
	}
	return r
}

// SingleEventUsers returns events in order, of which event n is the only event of user n.
func (s Shape) SingleEventUsers() Stream {
	return func(n int64) *kgo.Record { return s.record(s.random(n), n, n, s.Time(n)) }
}
