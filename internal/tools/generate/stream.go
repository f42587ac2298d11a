package generate

import (
	"cmp"
	"math"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/sessionizer/sessionizer/internal/tools/clickstream"
)

// Kind is what the events look like. Every kind has a ts.
type Kind string

// The kinds.
const (
	Clickstream Kind = "clickstream"
	Journeys    Kind = "journeys"
	Counter     Kind = "counter"
)

// Kinds lists every Kind.
var Kinds = []Kind{Clickstream, Journeys, Counter}

// MaxVisitors bounds Options.Visitors, and so the memory that a stream takes.
const MaxVisitors = 10_000_000

// Unless both are given, the visitors and the rate follow from each other, so that visits look alike at any scale.
const (
	secondsPerClick    = 10 // of one visitor, on average
	eventsPerVisit     = 8
	defaultVisitors    = 20
	maxImpliedVisitors = 1_000_000
)

// spacing returns the number of visitors, and the number of events in a second of event time.
func (o Options) spacing() (visitors int, rate float64) {
	if o.Live && !math.IsInf(o.Rate, 1) {
		implied := min(math.Ceil(o.Rate*secondsPerClick), maxImpliedVisitors)
		return cmp.Or(o.Visitors, int(implied)), o.Rate
	}
	visitors = cmp.Or(o.Visitors, defaultVisitors)
	return visitors, float64(visitors) / secondsPerClick
}

// Fits reports whether a history spans no more than the given duration. A live stream always fits.
func (o Options) Fits(longest time.Duration) bool {
	_, rate := o.spacing()
	return o.Live || float64(o.Count)/rate <= longest.Seconds()
}

// stream makes the events. It reads no clock.
type stream struct {
	Options
	eventRate float64 // in event time
	eventAt   func(time.Time) clickstream.Event
	random    *rand.Rand // only for times, so that disorder and lateness change nothing else
	summary   Summary
}

func newStream(options Options, now time.Time) *stream {
	visitors, rate := options.spacing()
	s := &stream{
		Options:   options,
		eventRate: rate,
		random:    rand.New(rand.NewPCG(options.Seed, 1)),
		summary:   Summary{Seed: options.Seed},
	}
	if s.Start == nil && !s.Live {
		s.Start = new(now.Add(-s.sinceStart(s.Count - 1)))
	}

	switch s.Kind {
	case Counter:
		s.eventAt = (&counter{users: int64(visitors)}).nextAt
	case Journeys:
		journeys := clickstream.NewJourneys(clickstream.JourneyOptions{Seed: s.Seed, Visitors: visitors})
		s.eventAt = func(at time.Time) clickstream.Event { return journeys.NextAt(at).Event }
	default:
		clicks := clickstream.Options{Seed: s.Seed, Visitors: visitors, EventsPerVisit: eventsPerVisit}
		s.eventAt = clickstream.New(clicks).NextAt
	}
	return s
}

func (s *stream) sinceStart(events int64) time.Duration {
	return fromSeconds(float64(events) / s.eventRate)
}

func (s *stream) ended() bool { return s.Count > 0 && s.summary.Events == s.Count }

// next returns the next event. Its time is the given one, unless the stream has a Start.
func (s *stream) next(at time.Time) clickstream.Event {
	if s.Start != nil {
		at = s.Start.Add(s.sinceStart(s.summary.Events))
	}
	s.summary.Last = at
	s.summary.Events++

	if s.summary.Events == 1 {
		s.summary.First = at // the first event is never late, since there is no watermark yet
	} else if s.random.Float64() < s.Late {
		at = at.Add(-s.LateBy)
		s.summary.Late++
	}

	delay := time.Duration(s.random.Int64N(int64(s.Disorder) + 1))
	return s.eventAt(at.Add(-delay))
}

// counter numbers its events from 0, and gives them to the users in turn.
type counter struct {
	users, count int64
	event        clickstream.Event
}

func (c *counter) nextAt(at time.Time) clickstream.Event {
	e := &c.event
	e.Key = append(e.Key[:0], "user-"...)
	e.Key = strconv.AppendInt(e.Key, c.count%c.users+1, 10)

	text := append(e.Value[:0], `{"counter":`...)
	text = strconv.AppendInt(text, c.count, 10)
	text = append(text, `,"user_id":"`...)
	text = append(text, e.Key...)
	text = append(text, `","ts":"`...)
	text = at.UTC().AppendFormat(text, clickstream.TimeLayout)
	e.Value = append(text, `"}`...)

	c.count++
	return *e
}
