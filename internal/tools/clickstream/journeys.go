package clickstream

import (
	"cmp"
	"encoding/binary"
	"encoding/hex"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"
)

// JourneyOptions shapes a Journeys stream.
type JourneyOptions struct {
	Seed uint64
	// Visitors is how many people are on the site at once. Each event is from a random visitor.
	Visitors int
	// People, unless 0, is how many people there are at all, which must exceed Visitors. They all come back in turn.
	People int
	// SKUs is the number of products, which are sku-1 and up. With 0 they are those of the Catalog, and any more
	// repeat its names and prices.
	SKUs int
	// NewAgents gives every event an agent that no other event has.
	NewAgents bool
}

// JourneyEvent is an event of a Journeys stream. Its Key is the device's anonymous id. Its User is the person who
// really caused it, whose id the Value holds only if LoggedIn is set.
type JourneyEvent struct {
	Event
	LoggedIn bool
	Product  int // the number in the sku, or 0 if the event has none
	Mobile   bool
}

// Journeys makes the events of people who arrive through a channel, browse, log in and buy. Some move to a second
// device, some log out and leave their device to another person, and some come back later. A few visitors are
// crawlers. Journeys is not safe for concurrent use.
type Journeys struct {
	options JourneyOptions
	random  *rand.Rand
	visits  []visit
	away    []person // who will come back, in that order; without People, at most one more than the visits

	// These count what has been made so far.
	people  int
	devices uint32
	events  int64

	event JourneyEvent // the latest, whose buffers are used again
}

// NewJourneys returns a Journeys at the start of its stream.
func NewJourneys(options JourneyOptions) *Journeys {
	options.SKUs = cmp.Or(options.SKUs, len(Catalog))
	j := &Journeys{
		options: options,
		random:  rand.New(rand.NewPCG(options.Seed, 0)),
		visits:  make([]visit, options.Visitors),
	}
	for i := range j.visits {
		j.visits[i] = j.newVisit()
	}
	return j
}

// NextAt returns the next event, which has the given time. Its slices are valid until the next call.
func (j *Journeys) NextAt(at time.Time) JourneyEvent {
	v := &j.visits[j.random.IntN(len(j.visits))]
	j.events++
	j.begin(v)
	referrer := j.describe(v, at)
	j.encode(v.device, referrer)
	j.advance(v)
	return j.event
}

// describe fills in all of the event but its bytes, and returns its referrer.
func (j *Journeys) describe(v *visit, at time.Time) (referrer string) {
	e := &j.event
	e.User = v.number
	e.LoggedIn = v.loggedIn
	e.Mobile = v.device.kind == phone
	e.Time = at.Truncate(time.Millisecond)
	e.Type = eventTypes[v.next]
	e.Product = v.product
	e.Cents = 0

	referrer = shopURL + "/"
	switch v.next {
	case arrive:
		way := entrances[j.random.IntN(len(entrances))]
		e.Page = way.path
		referrer = way.referrer
	case browse, addToCart:
		e.Page = "/p/" + productOf(v.product).Name
	case switchDevice:
		e.Page = "/cart"
		referrer = ""
	case logIn, logOut:
		e.Page = "/account"
		e.Product = 0
	case checkOut:
		e.Page = "/checkout"
	case purchase:
		e.Page = "/thanks"
		e.Cents = productOf(v.product).Cents
	}

	if v.device.kind == crawler {
		e.Page, _, _ = strings.Cut(e.Page, "?")
		return ""
	}
	return referrer
}

func productOf(number int) Product { return Catalog[(number-1)%len(Catalog)] }

// encode writes the event's Key and Value.
func (j *Journeys) encode(d device, referrer string) {
	e := &j.event
	// An odd factor scatters the devices' numbers, and keeps them distinct.
	var id [4]byte
	binary.BigEndian.PutUint32(id[:], d.number*0x9e3779b1)
	e.Key = hex.AppendEncode(e.Key[:0], id[:])

	text := append(e.Value[:0], `{"event_id":"`...)
	text = strconv.AppendUint(text, j.random.Uint64()|1<<63, 16) // always 16 digits
	text = append(text, `","anonymous_id":"`...)
	text = append(text, e.Key...)
	if e.LoggedIn {
		text = append(text, `","user_id":"u`...)
		text = strconv.AppendInt(text, int64(e.User), 10)
	}
	text = append(text, `","ts":"`...)
	text = e.Time.UTC().AppendFormat(text, TimeLayout)
	text = append(text, `","type":"`...)
	text = append(text, e.Type...)
	text = append(text, `","url":"`+shopURL...)
	text = append(text, e.Page...)
	if referrer != "" {
		text = append(text, `","referrer":"`...)
		text = append(text, referrer...)
	}
	if e.Product != 0 {
		text = append(text, `","sku":"sku-`...)
		text = strconv.AppendInt(text, int64(e.Product), 10)
	}
	text = append(text, `","agent":"`...)
	text = j.appendAgent(text, d)
	text = append(text, `","cents":`...)
	text = strconv.AppendInt(text, e.Cents, 10)
	e.Value = append(text, '}')
}

func (j *Journeys) appendAgent(text []byte, d device) []byte {
	choices := agents[d.kind]
	header := choices[d.number%uint32(len(choices))]
	version := int64(1)
	if j.options.NewAgents {
		version = j.events
	}

	text = append(text, header.before...)
	text = strconv.AppendInt(text, version, 10)
	return append(text, header.after...)
}
