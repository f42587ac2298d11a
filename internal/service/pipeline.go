// Package service is the service: it runs a task for each partition, of the input
// or a shuffle, that the group gives it, and commits their results, offsets and state together.
//
// One goroutine, the main loop, owns every task. It lends tasks to workers for
// the length of one call, and gives frozen changes to the one barrier in flight,
// which it waits for only at a hand-over or a stop. Restores and questions to the
// brokers run beside it and report back on channels. docs/internals.md gives
// the protocol and why it is safe.
package service

import (
	"cmp"
	"context"
	"crypto/rand"
	"io"
	"log/slog"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/sessionizer/sessionizer/internal/base/memory"
	"github.com/sessionizer/sessionizer/internal/base/retry"
	"github.com/sessionizer/sessionizer/internal/consume"
	"github.com/sessionizer/sessionizer/internal/emit"
	"github.com/sessionizer/sessionizer/internal/engine/exchange"
	"github.com/sessionizer/sessionizer/internal/kafka/broker"
	"github.com/sessionizer/sessionizer/internal/pipeline"
	"github.com/sessionizer/sessionizer/internal/pipeline/notice"
	"github.com/sessionizer/sessionizer/internal/service/telemetry"
	"github.com/sessionizer/sessionizer/internal/statestore"
	"github.com/sessionizer/sessionizer/internal/statestore/redis"
)

// Options says how one run differs from another with the same settings.
type Options struct {
	// UntilEnd reads no further than the end offsets seen at start, and returns
	// once the whole group has committed them.
	UntilEnd bool
	// Flush, with UntilEnd, closes every window at the end.
	Flush bool

	Stdout    io.Writer // for results, if there is no output topic
	Logger    *slog.Logger
	Telemetry *telemetry.Server
	Memory    memory.Gauge
}

const (
	// startTimeout is how long Kafka, Redis and the input topics may take to appear.
	startTimeout = 30 * time.Second
	leaveTimeout = 3 * time.Second
)

// setup is what does not change while the service runs, so any goroutine may use it.
type setup struct {
	Options
	cfg           *pipeline.Pipeline
	warnings      *notice.Log
	dialer        broker.Dialer
	admin         *broker.Admin
	kafka         cluster // the admin
	redis         redis.DB
	store         *statestore.Store
	claims        claims // at the start
	layout        layout
	shapes        []exchange.Shape // of each shuffle
	identity      statestore.Identity
	purpose       statestore.PipelineID
	ends          broker.Offsets      // with UntilEnd
	keys, values  encoding            // of the output
	loading       *semaphore.Weighted // a turn for each checkpoint that is being loaded
	room          int                 // for a barrier, in bytes
	besideUnnamed bool                // the group has members of a release that does not name its pipeline
}

func connect(cfg *pipeline.Pipeline, options Options) (*setup, error) {
	warnings := notice.New(options.Logger)
	cfg.Secrets.OnFailure(func(err error) {
		warnings.Warn("a secret's file cannot be used now, so what it last held stands", "error", err)
	})
	dialer := cfg.Dialer().Warning(warnings.Throttle)
	admin, err := broker.NewAdmin(dialer)
	if err != nil {
		return nil, err
	}
	redis := redis.Open(cfg.Redis)
	s := &setup{
		Options: options, cfg: cfg, warnings: warnings,
		dialer: dialer, admin: admin, kafka: admin, redis: redis, store: statestore.New(redis, cfg.Group),
		loading: semaphore.NewWeighted(concurrentLoads), room: roomFor(options.Memory.Limit),
	}
	if topic := cfg.OutputTopic; topic != "" { // printed results are always JSON
		s.keys = encoding{Encoder: cfg.Output.Key, subject: topic + "-key"}
		s.values = encoding{Encoder: cfg.Output.Value, subject: topic + "-value"}
	}
	return s, nil
}

// connectOnce is connect for a command that does not wait for the brokers.
func connectOnce(ctx context.Context, cfg *pipeline.Pipeline, logger *slog.Logger) (*setup, error) {
	if err := cfg.Dialer().Reach(ctx); err != nil {
		return nil, err
	}
	return connect(cfg, Options{Logger: logger})
}

func (s *setup) close() {
	s.admin.Close()
	s.redis.Close()
}

func transactionalID(cfg *pipeline.Pipeline) string {
	return cfg.Group + "-" + cmp.Or(cfg.InstanceID, rand.Text())
}

// Run runs the service until ctx ends, and then commits and leaves the group.
// cfg must have passed ForService.
func Run(ctx context.Context, cfg *pipeline.Pipeline, options Options) error {
	s, err := connect(cfg, options)
	if err != nil {
		return err
	}
	defer s.close()
	return s.explainRefusal(ctx, s.serve(ctx))
}

// longestGather is how long live records may gather between fetches. One can wait twice that.
const longestGather = 25 * time.Millisecond

func (s *setup) serve(ctx context.Context) error {
	producer, err := s.start(ctx)
	if err != nil {
		if ctx.Err() != nil {
			return nil // asked to stop before anything was read
		}
		return err
	}
	defer producer.Close()
	reader, err := consume.NewReader(s.dialer, fetchFor(s.Memory.Limit), min(s.cfg.CommitInterval/20, longestGather))
	if err != nil {
		return err
	}
	defer reader.Close()
	group, err := consume.Join(s.dialer, s.joining(), s.warnings.Throttle)
	if err != nil {
		return err
	}
	defer func() {
		leaving, cancel := context.WithTimeout(context.WithoutCancel(ctx), leaveTimeout)
		defer cancel()
		group.Leave(leaving)
	}()
	s.Logger.Info("started", "group", s.cfg.Group, "partitions", len(s.layout.inputs), "shuffle_partitions", len(s.layout.receivers()), "http", s.Telemetry.Address())
	return newService(s, group, reader, producer).run(ctx)
}

// start waits for the servers, prepares the topics and fences an earlier run.
func (s *setup) start(ctx context.Context) (producer *emit.Producer, err error) {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	options := emit.Options{
		Dialer: s.dialer, TransactionalID: transactionalID(s.cfg), Group: s.cfg.Group,
		OutputTopic: s.cfg.OutputTopic, DeadLetterTopic: s.cfg.DeadLetterTopic, JournalTopic: s.cfg.JournalTopic(), Warnings: s.warnings.Throttle,
	}
	steps := []func() error{
		func() error {
			err := s.dialer.Reach(ctx)
			s.Telemetry.Metrics.SetKafkaReachable(err == nil)
			return err
		},
		func() (err error) {
			options.TransactionsV2, err = s.admin.TransactionsV2(ctx)
			return err
		},
		func() error { return s.readLayout(ctx) },
		func() error { return s.probeRedis(ctx) },
		func() error { return s.checkHistory(ctx) },
		func() error { return s.awaitAdmission(ctx) },
		func() error { return s.registerSchemas(ctx) },
		func() error { return s.prepareShuffles(ctx) },
		func() (err error) {
			options.BatchBytes, err = s.prepareTopics(ctx)
			return err
		},
		func() error { return s.readEnds(ctx) },
		func() error {
			options.ShuffleTopics = topicNames(s.layout.topics[len(s.cfg.InputTopics):])
			producer = emit.NewProducer(options)
			s.setShapes(producer.MaxRecordBytes)
			return producer.Connect(ctx)
		},
	}
	for _, step := range steps {
		if err := retry.Do(ctx, step, func(err error) { s.warnings.Warn("cannot start yet; trying again", "error", err) }); err != nil {
			return nil, err
		}
	}
	s.warnOfPermissions(ctx)
	return producer, nil
}

func (s *setup) probeRedis(ctx context.Context) error {
	if err := s.redis.Probe(ctx, s.cfg.Group+":"); err != nil {
		return err
	}
	for _, risk := range s.redis.Risks(ctx) {
		s.Logger.Warn(risk, "state_backup", s.cfg.StateBackup)
	}
	return nil
}

func (s *setup) readEnds(ctx context.Context) (err error) {
	if !s.UntilEnd {
		return nil
	}
	s.ends, err = s.admin.EndOffsets(ctx, s.cfg.InputTopics...)
	for _, p := range s.layout.inputs {
		if err == nil {
			_, err = s.ends.Of(p)
		}
	}
	return err
}
