package demo

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sessionizer/sessionizer/internal/kafka/broker"
	"github.com/sessionizer/sessionizer/internal/tools/clickstream"
)

const (
	// history is how far in the past the clicks begin. It exceeds the query's lookback plus its gap, so that some
	// sessions have closed by the start.
	history = 90 * time.Second
	// clickInterval is the time from one click to the next.
	clickInterval = 500 * time.Millisecond

	// So many of the people are in the shop at once. The others stay away for longer than the query's gap, so each
	// visit is a session, and soon the same person has another.
	visitors = 6
	people   = 20
)

// shop writes the demo's products and clicks.
type shop struct {
	client   *kgo.Client
	journeys *clickstream.Journeys
	next     time.Time // of the next click
	clicks   int       // produced so far
}

func newShop(client *kgo.Client) *shop {
	return &shop{
		client:   client,
		journeys: clickstream.NewJourneys(clickstream.JourneyOptions{Seed: 7, Visitors: visitors, People: people}),
		next:     time.Now().Add(-history),
	}
}

// writeProducts creates the compacted topic that the query joins, and fills it.
func (s *shop) writeProducts(ctx context.Context, admin *broker.Admin) error {
	topic := broker.TopicSpec{Name: tableTopic, Partitions: 1, Configs: map[string]string{"cleanup.policy": "compact"}}
	if err := admin.Create(ctx, topic, false); err != nil {
		return err
	}

	var records []*kgo.Record
	for _, p := range clickstream.Catalog {
		row := fmt.Appendf(nil, `{"name":%q,"category":%q}`, p.Name, p.Category)
		records = append(records, &kgo.Record{Topic: tableTopic, Key: []byte(p.SKU), Value: row})
	}
	return s.client.ProduceSync(ctx, records...).FirstErr()
}

func (s *shop) writeClicksUntilNow(ctx context.Context) error {
	var records []*kgo.Record
	for s.next.Before(time.Now()) {
		records = append(records, s.journeys.NextAt(s.next).Record())
		s.next = s.next.Add(clickInterval)
	}
	s.clicks += len(records)
	return s.client.ProduceSync(ctx, records...).FirstErr()
}
