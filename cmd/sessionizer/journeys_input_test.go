//go:build unix

package main

import (
	"bytes"
	"cmp"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sessionizer/sessionizer/internal/tools/clickstream"
)

var shopOpens = time.Date(2025, 1, 1, 0, 0, 0, 0, time.UTC)

// shopInput has a shop's events, and the rows of two topics that change among those events. Each row is due just before
// the first event that could see it, so the input has one answer, and a table that lags gives another.
type shopInput struct {
	prices, plans string // the topics
	events        []*kgo.Record

	rows      []*kgo.Record                 // of both topics, in order
	firstRows []*kgo.Record                 // those that are due before any event
	rowsDue   map[*kgo.Record][]*kgo.Record // the others, by the event that they come before
}

func newShopInput(group string, events int) *shopInput {
	random := rand.New(rand.NewPCG(3, 4))
	s := &shopInput{prices: group + "-prices", plans: group + "-plans", rowsDue: map[*kgo.Record][]*kgo.Record{}}
	for i := range clickstream.Catalog {
		s.addPrice(i+1, shopOpens.Add(-time.Hour))
	}
	s.firstRows = slices.Clone(s.rows)

	var newest time.Time // of the events and the rows so far
	hasPlan := map[int]bool{}
	for _, e := range shopEvents(random, events) {
		// A change may not reach back to an event that is written. If it can, it takes this event's very time.
		newest = slices.MaxFunc([]time.Time{newest.Add(time.Millisecond), e.Time}, time.Time.Compare)
		before := len(s.rows)
		if e.LoggedIn && (!hasPlan[e.User] || random.IntN(3) == 0) {
			plan := s.addPlan(e.User, newest)
			if hasPlan[e.User] && random.IntN(4) == 0 {
				plan.Value = nil
			}
			hasPlan[e.User] = true
		}
		if e.Product != 0 && random.IntN(20) == 0 {
			price := s.addPrice(e.Product, newest)
			if random.IntN(8) == 0 {
				price.Value = nil
			}
		}

		event := e.Record()
		s.events = append(s.events, event)
		s.rowsDue[event] = slices.Clone(s.rows[before:])
	}
	return s
}

func (s *shopInput) addPrice(product int, at time.Time) *kgo.Record {
	value := fmt.Sprintf(`{"sku":"sku-%d","price":%d}`, product, 1+len(s.rows))
	return s.addRow(s.prices, fmt.Sprint("product-", product), value, at)
}

func (s *shopInput) addPlan(user int, at time.Time) *kgo.Record {
	return s.addRow(s.plans, fmt.Sprint("u", user), fmt.Sprintf(`{"plan":"plan-%d"}`, len(s.rows)), at)
}

func (s *shopInput) addRow(topic, key, value string, at time.Time) *kgo.Record {
	row := &kgo.Record{Topic: topic, Key: []byte(key), Value: []byte(value), Timestamp: at}
	s.rows = append(s.rows, row)
	return row
}

// rowsBefore returns the rows that must be written before some events.
func (s *shopInput) rowsBefore(events []*kgo.Record) (rows []*kgo.Record) {
	for _, event := range events {
		rows = append(rows, s.rowsDue[event]...)
	}
	return rows
}

// dump returns all rows of a topic, in a form that replay takes for it.
func (s *shopInput) dump(topic string) string {
	var lines strings.Builder
	for _, row := range s.rows {
		if row.Topic == topic {
			payload := cmp.Or(string(row.Value), "null")
			fmt.Fprintf(&lines, `{"topic":%q,"ts":%d,"key":%q,"payload":%s}`+"\n",
				topic, row.Timestamp.UnixMilli(), row.Key, payload)
		}
	}
	return lines.String()
}

// shopEvents returns journeys that are up to 4 s out of order. No two have one time, since the order of a tie
// depends on the partitions. Each has an address, and some have a placeholder for an id.
func shopEvents(random *rand.Rand, count int) []clickstream.JourneyEvent {
	const step = 50 * time.Millisecond
	journeys := clickstream.NewJourneys(clickstream.JourneyOptions{Seed: random.Uint64(), Visitors: 100})

	var events []clickstream.JourneyEvent
	for i := range count {
		e := journeys.NextAt(shopOpens.Add(time.Duration(i) * step))
		network := []string{"192.0.2", "198.51.100"}[e.Key[0]%2]
		if e.Key[1] == '0' {
			network = "10.0.0"
		}
		text := fmt.Appendf(nil, `{"ip":"%s.%d",%s`, network, e.Key[2], e.Value[1:])
		hasPlaceholder := random.IntN(20) == 0
		if hasPlaceholder && e.LoggedIn {
			text = bytes.Replace(text, e.Key, []byte("null"), 1)
		} else if hasPlaceholder {
			text = append([]byte(`{"user_id":"undefined",`), text[1:]...)
		}
		e.Key = bytes.Clone(e.Key)
		e.Value = text
		events = append(events, e)
	}

	for part := range slices.Chunk(events, int(4*time.Second/step)) {
		random.Shuffle(len(part), reflect.Swapper(part))
	}
	return events
}
