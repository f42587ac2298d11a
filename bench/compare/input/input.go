// Package input makes the comparison's events. The events in each gap decide how many
// sessions are open, and the number of events only decides how long a stream is.
package input

import (
	"fmt"
	"iter"
	"math/rand/v2"
	"time"

	"github.com/sessionizer/sessionizer/bench/internal/rig"
	"github.com/sessionizer/sessionizer/internal/tools/clickstream"
)

const (
	// All times are multiples of tick, which divides no workload's gap. So no two
	// events are exactly a gap apart, the one case in which the engines differ.
	tick     = 7 * time.Millisecond
	disorder = 2*time.Second - tick
	// closingKeys is enough keys for any hash to reach every partition. Dealt in turn, they give each partition the
	// 64 events that confirm a jump in time where WATERMARK_DELAY is unset.
	closingKeys = 64 * rig.Partitions
)

// Stream is a topic's events. A bid is given as a click by its bidder.
type Stream struct {
	Events iter.Seq[clickstream.Event]
	Count  int
	// With RoundRobin, the records have no key.
	Partitioning rig.Partitioning
	// IsInFives says that the producer sends batches of five records, and not of 128 KiB.
	IsInFives bool

	// closingEvent returns the i-th of the events that ClosingEvents gives.
	closingEvent func(i int, at string) (key, value []byte)
}

// ClosingEvents returns events a day after the last event, which close every real window. Their own
// windows never close.
func (s Stream) ClosingEvents(last time.Time) (events []clickstream.Event) {
	at := last.Add(24 * time.Hour)
	for i := range closingKeys {
		key, value := s.closingEvent(i, at.UTC().Format(clickstream.TimeLayout))
		events = append(events, clickstream.Event{Key: key, Value: value, Time: at})
	}
	return events
}

// Shuffled returns the same events, given to the partitions in turn.
func (s Stream) Shuffled() Stream {
	s.Partitioning = rig.RoundRobin
	return s
}

// InFives returns the same events, in batches of five records.
func (s Stream) InFives() Stream {
	s.IsInFives = true
	return s
}

func closingClick(i int, at string) (key, value []byte) {
	const layout = `{"event_id":"0","user_id":"%s","ts":"%s","type":"view","page":"/","referrer":"","country":"DE",` +
		`"device":{"os":"Linux","browser":"Firefox","mobile":false},"cents":0}`
	key = fmt.Appendf(nil, "~end-%d", i)
	return key, fmt.Appendf(nil, layout, key, at)
}

// clicks returns a stream of n events, of which next makes the i-th.
func clicks(n int, options clickstream.Options, next func(g *clickstream.Generator, i int) clickstream.Event) Stream {
	options.Tick = tick
	options.Disorder = disorder
	events := func(yield func(clickstream.Event) bool) {
		g := clickstream.New(options)
		for i := range n {
			if !yield(next(g, i)) {
				return
			}
		}
	}
	return Stream{Events: events, Count: n, closingEvent: closingClick}
}

// Clicks returns n events, with eventsPerGap in each 30 minutes.
func Clicks(n, eventsPerGap int) Stream {
	return clicks(n, rig.Clicks(eventsPerGap), func(g *clickstream.Generator, _ int) clickstream.Event {
		return g.Next()
	})
}

// Hot is Clicks, but every second click belongs to one user.
func Hot(n, eventsPerGap int) Stream {
	return clicks(n, rig.Clicks(eventsPerGap), func(g *clickstream.Generator, i int) clickstream.Event {
		if i%2 == 0 {
			return g.NextBy(0, i == 0)
		}
		return g.Next()
	})
}

// Crowd returns 20 minutes of clicks, so no session closes. Each of the first clicks opens a session.
// The later clicks visit the sessions in a scattered order, and visit every session before any twice.
func Crowd(n, sessions int) Stream {
	order := rand.New(rand.NewPCG(1, 0)).Perm(sessions)
	options := clickstream.Options{Seed: 1, Start: rig.Start, Step: 20 * time.Minute / time.Duration(n)}
	return clicks(n, options, func(g *clickstream.Generator, i int) clickstream.Event {
		if i < sessions {
			return g.NextBy(1+i, true)
		}
		return g.NextBy(1+order[i%sessions], false)
	})
}
