// Package input makes the comparison's events. Fewer events make a stream of
// the same span of time and the same shape, with fewer keys.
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
	// closers is enough keys for any hash to reach every partition.
	closers = 64
)

// Stream is a topic's events. A bid is given as a click by its bidder.
type Stream struct {
	Events iter.Seq[clickstream.Event]
	Count  int
	// Dealt is whether the records have no key, and go to the partitions in turn.
	Dealt bool

	closer func(i int, at string) (key, value []byte)
}

// Closers returns events a day after the last, which close every real window. Their own never close.
func (s Stream) Closers(last time.Time) (events []clickstream.Event) {
	at := last.Add(24 * time.Hour)
	for i := range closers {
		key, value := s.closer(i, at.UTC().Format(clickstream.TimeLayout))
		events = append(events, clickstream.Event{Key: key, Value: value, Time: at})
	}
	return events
}

// Shuffled returns the same events, dealt out.
func (s Stream) Shuffled() Stream {
	s.Dealt = true
	return s
}

func closingClick(i int, at string) (key, value []byte) {
	key = fmt.Appendf(nil, "~end-%d", i)
	return key, fmt.Appendf(nil, `{"event_id":"0","user_id":"%s","ts":"%s","type":"view","page":"/","referrer":"","country":"DE",`+
		`"device":{"os":"Linux","browser":"Firefox","mobile":false},"cents":0}`, key, at)
}

func clicks(n int, options clickstream.Options, next func(g *clickstream.Generator, i int) clickstream.Event) Stream {
	options.Tick = tick
	options.Disorder = disorder
	return Stream{Count: n, closer: closingClick, Events: func(yield func(clickstream.Event) bool) {
		g := clickstream.New(options)
		for i := range n {
			if !yield(next(g, i)) {
				return
			}
		}
	}}
}

// Clicks returns n events, with so many in each 30 minutes.
func Clicks(n, eventsPerGap int) Stream {
	return clicks(n, rig.Clicks(eventsPerGap), func(g *clickstream.Generator, _ int) clickstream.Event { return g.Next() })
}

// Hot returns 90 minutes of clicks, of which one user has every second.
func Hot(n int) Stream {
	return clicks(n, rig.Clicks(n/3), func(g *clickstream.Generator, i int) clickstream.Event {
		if i%2 == 0 {
			return g.NextBy(0, i == 0)
		}
		return g.Next()
	})
}

// Crowd returns 20 minutes of clicks, so no session closes. Each of the first opens a session.
// The others visit the sessions in a scattered order, and each once before any twice.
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
