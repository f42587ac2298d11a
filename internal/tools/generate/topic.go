package generate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sessionizer/sessionizer/internal/base/logging"
	"github.com/sessionizer/sessionizer/internal/base/retry"
	"github.com/sessionizer/sessionizer/internal/kafka/broker"
	"github.com/sessionizer/sessionizer/internal/tools/clickstream"
)

const defaultPartitions = 3

// Topic is where events go in Kafka.
type Topic struct {
	Dialer     broker.Dialer
	Name       string
	Partitions int32 // for a topic that has to be created; 0 for the default
	// OutageTimeout is how long the brokers may be out of reach, at the start or later. It is a second or more.
	OutageTimeout time.Duration
	Logger        *slog.Logger
}

// Open creates the topic if it is missing, and returns a Sink for it. A record's key is its user or device.
// Its timestamp is the time of writing, so that the topic's retention does not delete a history at once.
func (t Topic) Open(ctx context.Context) (Sink, error) {
	warnings := logging.NewThrottle(t.Logger)
	admin, err := broker.NewAdmin(t.Dialer)
	if err != nil {
		return nil, err
	}
	defer admin.Close()

	ctx, cancel := context.WithTimeout(ctx, t.OutageTimeout)
	defer cancel()
	attempt := func() error { return t.ensureExists(ctx, admin) }
	warn := func(err error) { warnings.Warn("cannot start yet; trying again", "error", err) }
	if err := retry.Do(ctx, attempt, warn); err != nil {
		return nil, t.explain(err)
	}

	client, err := t.Dialer.WithWarnings(warnings).Client(
		kgo.DefaultProduceTopic(t.Name),
		kgo.RecordPartitioner(kgo.StickyKeyPartitioner(nil)),
		kgo.RecordDeliveryTimeout(t.OutageTimeout),
		kgo.AllowIdempotentProduceCancellation(),
		kgo.UnknownTopicRetries(-1),
	)
	if err != nil {
		return nil, err
	}
	sink := &topicSink{topic: t, client: client}
	sink.untilFailure, sink.fail = context.WithCancelCause(context.Background())
	return sink, nil
}

func (t Topic) wanted() broker.TopicSpec {
	return broker.TopicSpec{Name: t.Name, Partitions: cmp.Or(t.Partitions, defaultPartitions)}
}

func (t Topic) ensureExists(ctx context.Context, admin *broker.Admin) error {
	if err := t.Dialer.Reach(ctx); err != nil {
		return err
	}

	found, err := admin.Describe(ctx, t.Name)
	if errors.Is(err, broker.ErrNoTopic) {
		return t.create(ctx, admin)
	}
	if err != nil {
		return err
	}

	if t.Partitions != 0 && t.Partitions != found.Partitions {
		t.Logger.Warn("--partitions counts only when the topic is created",
			"topic", t.Name, "partitions", found.Partitions)
	}
	return nil
}

func (t Topic) create(ctx context.Context, admin *broker.Admin) error {
	wanted := t.wanted()
	if err := admin.Create(ctx, wanted, false); err != nil {
		return err
	}
	t.Logger.Info("created a topic", "topic", t.Name, "partitions", wanted.Partitions)
	return nil
}

// explain adds to an error the topic, the brokers, and any advice that there is.
func (t Topic) explain(err error) error {
	if errors.Is(err, broker.ErrNotCreated) {
		err = fmt.Errorf("%w. To create it:\n%s", err, t.Dialer.HowToCreate([]broker.TopicSpec{t.wanted()}))
	} else {
		err = broker.OnTopic(broker.Write, t.Name).Explain(err)
	}
	return fmt.Errorf("cannot write to topic %s at %s: %w", t.Name, strings.Join(t.Dialer.Seeds, ","), err)
}

// topicSink is the Sink of a Topic. Write blocks while the client's buffer is full.
type topicSink struct {
	topic  Topic
	client *kgo.Client

	// untilFailure ends with the first record that fails. A signal does not end it, so Close still delivers.
	untilFailure context.Context
	fail         context.CancelCauseFunc
}

func (s *topicSink) Write(e clickstream.Event) error {
	s.client.Produce(s.untilFailure, e.Record(), s.onDelivery)
	return s.err()
}

func (s *topicSink) onDelivery(_ *kgo.Record, err error) {
	if err != nil {
		s.fail(err)
	}
}

// err returns the error of the first record that has failed, or nil.
func (s *topicSink) err() error {
	if s.untilFailure.Err() == nil {
		return nil
	}
	return s.topic.explain(context.Cause(s.untilFailure))
}

// Pause has nothing to send, since the client lingers only for milliseconds.
func (s *topicSink) Pause() error { return s.err() }

func (s *topicSink) Close() error {
	defer s.client.Close()
	_ = s.client.Flush(s.untilFailure) // it fails only once a record has, which err reports
	return s.err()
}
