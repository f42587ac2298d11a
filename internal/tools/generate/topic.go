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

const usualPartitions = 3

// Topic is where events go in Kafka.
type Topic struct {
	Dialer     broker.Dialer
	Name       string
	Partitions int32 // if it has to be created; 0 for the usual number
	// Patience is how long the brokers may be out of reach, at the start or later. It is a second or more.
	Patience time.Duration
	Logger   *slog.Logger
}

// Open creates the topic if it is missing, and returns a Sink for it. A record's key is
// its user, and its timestamp the time of writing, so that retention does not eat a history.
func (t Topic) Open(ctx context.Context) (Sink, error) {
	warnings := logging.NewThrottle(t.Logger)
	admin, err := broker.NewAdmin(t.Dialer)
	if err != nil {
		return nil, err
	}
	defer admin.Close()
	ctx, cancel := context.WithTimeout(ctx, t.Patience)
	defer cancel()
	err = retry.Do(ctx, func() error { return t.ensure(ctx, admin) }, func(err error) { warnings.Warn("cannot start yet; trying again", "error", err) })
	if err != nil {
		return nil, t.failed(err)
	}
	client, err := t.Dialer.Warning(warnings).Client(kgo.DefaultProduceTopic(t.Name), kgo.RecordPartitioner(kgo.StickyKeyPartitioner(nil)),
		kgo.RecordDeliveryTimeout(t.Patience), kgo.AllowIdempotentProduceCancellation(), kgo.UnknownTopicRetries(-1))
	if err != nil {
		return nil, err
	}
	p := &producer{topic: t, client: client}
	p.sound, p.fail = context.WithCancelCause(context.Background())
	return p, nil
}

func (t Topic) wanted() broker.Wanted {
	return broker.Wanted{Name: t.Name, Partitions: cmp.Or(t.Partitions, usualPartitions)}
}

func (t Topic) ensure(ctx context.Context, admin *broker.Admin) error {
	if err := t.Dialer.Reach(ctx); err != nil {
		return err
	}
	found, err := admin.Describe(ctx, t.Name)
	if errors.Is(err, broker.ErrNoTopic) {
		wanted := t.wanted()
		err = admin.Create(ctx, wanted, false)
		if err == nil {
			t.Logger.Info("created a topic", "topic", t.Name, "partitions", wanted.Partitions)
		}
	} else if err == nil && t.Partitions != 0 && t.Partitions != found.Partitions {
		t.Logger.Warn("--partitions counts only when the topic is created", "topic", t.Name, "partitions", found.Partitions)
	}
	return err
}

func (t Topic) failed(err error) error {
	if err == nil {
		return nil
	}
	if errors.Is(err, broker.ErrNotCreated) {
		err = fmt.Errorf("%w. To create it:\n%s", err, t.Dialer.HowToCreate([]broker.Wanted{t.wanted()}))
	} else {
		err = broker.OnTopic(broker.Write, t.Name).Explain(err)
	}
	return fmt.Errorf("cannot write to topic %s at %s: %w", t.Name, strings.Join(t.Dialer.Seeds, ","), err)
}

// producer blocks while the client's buffer is full.
type producer struct {
	topic  Topic
	client *kgo.Client
	sound  context.Context // ends with the first record that fails, and a signal does not end it
	fail   context.CancelCauseFunc
}

func (p *producer) Write(e clickstream.Event) error {
	p.client.Produce(p.sound, e.Record(), p.delivered)
	return p.failure()
}

func (p *producer) delivered(_ *kgo.Record, err error) {
	if err != nil {
		p.fail(err)
	}
}

func (p *producer) failure() error {
	if p.sound.Err() == nil {
		return nil
	}
	return p.topic.failed(context.Cause(p.sound))
}

// Pause has nothing to send, since the client lingers only for milliseconds.
func (p *producer) Pause() error { return p.failure() }

func (p *producer) Close() error {
	defer p.client.Close()
	_ = p.client.Flush(p.sound) // fails only once that has ended
	return p.failure()
}
