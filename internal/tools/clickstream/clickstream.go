// Package clickstream generates the page views of an imaginary web shop, for
// the demo, the benchmark and tests. One seed always gives the same events.
package clickstream

import (
	"bytes"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// TimeLayout is that of an event's ts, in UTC.
const TimeLayout = "2006-01-02T15:04:05.000Z"

// Options shapes a stream.
type Options struct {
	Seed uint64
	// Visitors is how many people are on the site at once. Each event is from any
	// one of them, and after some the visitor leaves and another comes.
	Visitors int
	// EventsPerVisit is the mean.
	EventsPerVisit int
	Start          time.Time
	// Step is the time from one event to the next.
	Step time.Duration
	// Disorder is the most by which an event's time is behind its place.
	Disorder time.Duration
	// Tick, if set, is what the times of any two events differ by a multiple of.
	Tick time.Duration
}

// Event is one page view. Its slices are valid until the next call of Next.
type Event struct {
	Key   []byte // the user's id
	Value []byte // a JSON object of about 250 bytes

	// Some of what Value holds.
	User       int // the number in the user's id
	Time       time.Time
	Type, Page string
	Cents      int64
}

// Record returns a copy of the event, for a Kafka producer.
func (e Event) Record() *kgo.Record {
	return kgo.KeySliceRecord(bytes.Clone(e.Key), bytes.Clone(e.Value))
}

// Records returns the first so many events, for a Kafka producer.
func Records(options Options, n int) (records []*kgo.Record) {
	g := New(options)
	for range n {
		records = append(records, g.Next().Record())
	}
	return records
}

// Generator makes events.
type Generator struct {
	options  Options
	random   *rand.Rand
	now      time.Time
	visitors []visitor
	users    int
	event    Event
}

type visitor struct {
	user  int
	steps int
}

// New returns a Generator.
func New(options Options) *Generator {
	g := &Generator{options: options, random: rand.New(rand.NewPCG(options.Seed, 0)), now: options.Start}
	for range options.Visitors {
		g.visitors = append(g.visitors, g.arrive())
	}
	return g
}

func (g *Generator) arrive() visitor {
	g.users++
	return visitor{user: g.users}
}

// Now returns the time of the next event, disorder aside.
func (g *Generator) Now() time.Time { return g.now }

var (
	landings  = []string{"/", "/sale", "/blog/winter-boots", "/search"}
	products  = []string{"/p/boots", "/p/rain-jacket", "/p/tent", "/p/wool-socks", "/p/headlamp", "/p/flask"}
	referrers = []string{"https://search.example/?q=outdoor", "https://news.example/gear", "https://shop.example/", "https://mail.example/inbox"}
	countries = []string{"DE", "US", "BR", "IN", "JP", "FR", "NG"}
	devices   = []string{
		`{"os":"Android","browser":"Chrome","mobile":true}`, `{"os":"iOS","browser":"Safari","mobile":true}`,
		`{"os":"Windows","browser":"Edge","mobile":false}`, `{"os":"Linux","browser":"Firefox","mobile":false}`,
	}
)

// Next returns the next event.
func (g *Generator) Next() Event { return g.NextAt(g.now) }

// NextAt is Next for a caller that keeps the time itself.
func (g *Generator) NextAt(now time.Time) Event {
	v := &g.visitors[g.random.IntN(len(g.visitors))]
	event := g.write(*v, now)
	v.steps++
	if g.random.IntN(g.options.EventsPerVisit) == 0 {
		*v = g.arrive()
	}
	return event
}

// NextBy is Next for a caller that chooses the user. Visitors have the numbers from 1 up.
func (g *Generator) NextBy(user int, landing bool) Event {
	v := visitor{user: user, steps: 1}
	if landing {
		v.steps = 0
	}
	return g.write(v, g.now)
}

func (g *Generator) write(v visitor, now time.Time) Event {
	at := now.Add(-time.Duration(g.random.Int64N(int64(g.options.Disorder) + 1))).Truncate(g.options.Tick)
	g.now = now.Add(g.options.Step)
	kind, page, cents := g.action(v.steps)
	g.event.User, g.event.Time, g.event.Type, g.event.Page, g.event.Cents = v.user, at.Truncate(time.Millisecond), kind, page, cents

	g.event.Key = strconv.AppendInt(append(g.event.Key[:0], "user-"...), int64(v.user), 10)
	text := strconv.AppendUint(append(g.event.Value[:0], `{"event_id":"`...), g.random.Uint64()|1<<63, 16)
	text = append(append(text, `","user_id":"`...), g.event.Key...)
	text = at.UTC().AppendFormat(append(text, `","ts":"`...), TimeLayout)
	text = append(append(text, `","type":"`...), kind...)
	text = append(append(text, `","page":"`...), page...)
	text = append(append(text, `","referrer":"`...), referrers[g.random.IntN(len(referrers))]...)
	text = append(append(text, `","country":"`...), countries[v.user%len(countries)]...)
	text = append(append(text, `","device":`...), devices[v.user%len(devices)]...)
	text = strconv.AppendInt(append(text, `,"cents":`...), cents, 10)
	g.event.Value = append(text, '}')
	return g.event
}

func (g *Generator) action(step int) (kind, page string, cents int64) {
	switch roll := g.random.IntN(100); {
	case step == 0:
		return "view", landings[roll%len(landings)], 0
	case roll < 8:
		return "purchase", "/checkout", 500 + g.random.Int64N(15000)
	case roll < 25:
		return "add_to_cart", "/cart", 0
	default:
		return "view", products[roll%len(products)], 0
	}
}
