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

// Visits returns events out of order, of users who each stay half a minute and have a few
// sessions. One record in a hundred is bad, a tombstone or, from event lateFrom on, late.
func (s Shape) Visits(lateFrom int64) Stream {
	// Times are coarse, so that there are ties, and events exactly a gap apart.
	const grain = 20 * time.Millisecond
	return func(n int64) *kgo.Record {
		random := s.random(n)
		user := n/10 + random.Int64N(3*s.Rate)
		at := s.Time(n).Add(time.Duration(random.Int64N(int64(oracle.Delay)))).Truncate(grain)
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
			r = s.record(random, n, user, oracle.Epoch.Add(-time.Hour))
		}
		return r
	}
}

// SingleEventUsers returns events in order, of which event n is the only event of user n.
func (s Shape) SingleEventUsers() Stream {
	return func(n int64) *kgo.Record { return s.record(s.random(n), n, n, s.Time(n)) }
}
