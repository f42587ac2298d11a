// Package clickstream generates the events of an imaginary web shop, for generate, the demo, the benchmarks and tests.
// A Generator's events all name their user. Those of Journeys name a device, and a user only after a login. One seed
// always gives the same events.
package clickstream

import (
	"bytes"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// TimeLayout is the layout of an event's member ts, which is in UTC.
const TimeLayout = "2006-01-02T15:04:05.000Z"

// Options shapes a stream.
type Options struct {
	Seed uint64
	// Visitors is how many people are on the site at once. Each event is from a random visitor. After some events a
	// visitor leaves, and a new user takes the place.
	Visitors int
	// EventsPerVisit is the mean number of events before a visitor leaves.
	EventsPerVisit int

	// Start is the time of the first event, disorder aside.
	Start time.Time
	// Step is the time from one event to the next.
	Step time.Duration
	// Disorder is the most by which an event's time is behind its place in the stream.
	Disorder time.Duration
	// Tick, if it is set, rounds each event's time down to a multiple of itself.
	Tick time.Duration
}

// Event is one page view. Its slices are valid until the next call of Next.
type Event struct {
	Key   []byte // the user's id
	Value []byte // a JSON object of about 250 bytes

	// These repeat some of what Value holds.
	User       int // the number in the user's id
	Time       time.Time
	Type, Page string
	Cents      int64
}

// Record returns a copy of the event, for a Kafka producer.
func (e Event) Record() *kgo.Record {
	return kgo.KeySliceRecord(bytes.Clone(e.Key), bytes.Clone(e.Value))
}

// Records returns the given number of events from the start of the stream, for a Kafka producer.
func Records(options Options, n int) []*kgo.Record {
	g := New(options)
	var records []*kgo.Record
	for range n {
		records = append(records, g.Next().Record())
	}
	return records
}

// Generator makes events. It is not safe for concurrent use.
type Generator struct {
	options  Options
	random   *rand.Rand
	now      time.Time // of the next event, disorder aside
	visitors []visitor
	users    int   // who have arrived so far
	event    Event // the latest, whose buffers are used again
}

type visitor struct {
	user   int
	events int // in this visit so far
}

// New returns a Generator at the start of its stream.
func New(options Options) *Generator {
	g := &Generator{
		options: options,
		random:  rand.New(rand.NewPCG(options.Seed, 0)),
		now:     options.Start,
	}
	for range options.Visitors {
		g.visitors = append(g.visitors, g.newVisitor())
	}
	return g
}

func (g *Generator) newVisitor() visitor {
	g.users++
	return visitor{user: g.users}
}

var (
	landings  = []string{"/", "/sale", "/blog/winter-boots", "/search"}
	products  = []string{"/p/boots", "/p/rain-jacket", "/p/tent", "/p/wool-socks", "/p/headlamp", "/p/flask"}
	referrers = []string{
		"https://search.example/?q=outdoor",
		"https://news.example/gear",
		"https://shop.example/",
		"https://mail.example/inbox",
	}
	countries = []string{"DE", "US", "BR", "IN", "JP", "FR", "NG"}
	devices   = []string{
		`{"os":"Android","browser":"Chrome","mobile":true}`,
		`{"os":"iOS","browser":"Safari","mobile":true}`,
		`{"os":"Windows","browser":"Edge","mobile":false}`,
		`{"os":"Linux","browser":"Firefox","mobile":false}`,
	}
)

// Next returns the next event.
func (g *Generator) Next() Event { return g.NextAt(g.now) }

// NextAt is Next for a caller that keeps the time itself.
func (g *Generator) NextAt(now time.Time) Event {
	v := &g.visitors[g.random.IntN(len(g.visitors))]
	event := g.makeEvent(*v, now)
	v.events++
	if g.random.IntN(g.options.EventsPerVisit) == 0 {
		*v = g.newVisitor()
	}
	return event
}

// NextBy is Next for a caller that chooses the user. The Generator's own visitors have the numbers from 1 up.
// With landing, the event is the first of a visit.
func (g *Generator) NextBy(user int, landing bool) Event {
	v := visitor{user: user, events: 1}
	if landing {
		v.events = 0
	}
	return g.makeEvent(v, g.now)
}

// makeEvent draws random numbers in a fixed order, on which the events of every seed depend.
func (g *Generator) makeEvent(v visitor, now time.Time) Event {
	g.now = now.Add(g.options.Step)
	delay := time.Duration(g.random.Int64N(int64(g.options.Disorder) + 1))
	at := now.Add(-delay).Truncate(g.options.Tick)

	e := &g.event
	e.User = v.user
	e.Time = at.Truncate(time.Millisecond)
	e.Type, e.Page, e.Cents = g.chooseAction(v)
	id := g.random.Uint64() | 1<<63 // always 16 digits
	referrer := referrers[g.random.IntN(len(referrers))]

	e.Key = append(e.Key[:0], "user-"...)
	e.Key = strconv.AppendInt(e.Key, int64(v.user), 10)

	text := append(e.Value[:0], `{"event_id":"`...)
	text = strconv.AppendUint(text, id, 16)
	text = append(text, `","user_id":"`...)
	text = append(text, e.Key...)
	text = append(text, `","ts":"`...)
	text = at.UTC().AppendFormat(text, TimeLayout)
	text = append(text, `","type":"`...)
	text = append(text, e.Type...)
	text = append(text, `","page":"`...)
	text = append(text, e.Page...)
	text = append(text, `","referrer":"`...)
	text = append(text, referrer...)
	text = append(text, `","country":"`...)
	text = append(text, countries[v.user%len(countries)]...)
	text = append(text, `","device":`...)
	text = append(text, devices[v.user%len(devices)]...)
	text = append(text, `,"cents":`...)
	text = strconv.AppendInt(text, e.Cents, 10)
	e.Value = append(text, '}')
	return *e
}

func (g *Generator) chooseAction(v visitor) (eventType, page string, cents int64) {
	switch percentile := g.random.IntN(100); {
	case v.events == 0:
		return "view", landings[percentile%len(landings)], 0
	case percentile < 8:
		return "purchase", "/checkout", 500 + g.random.Int64N(15000)
	case percentile < 25:
		return "add_to_cart", "/cart", 0
	default:
		return "view", products[percentile%len(products)], 0
	}
}
