// Package admin does all that a group needs of its servers apart from running tasks: it creates and
// checks topics, tries permissions, registers schemas and looks for foreign members, and it holds the
// commands check --connect, state and reset.
//
// Only Topics.Prepare, Topics.PrepareShuffles, RegisterSchemas, Enlarge, CreateShuffle and Reset change anything.
package admin

import (
	"context"
	"log/slog"
	"time"

	"github.com/sessionizer/sessionizer/internal/kafka/broker"
	"github.com/sessionizer/sessionizer/internal/pipeline"
	"github.com/sessionizer/sessionizer/internal/pipeline/notice"
	"github.com/sessionizer/sessionizer/internal/service/live"
	"github.com/sessionizer/sessionizer/internal/service/resume"
	"github.com/sessionizer/sessionizer/internal/statestore"
	"github.com/sessionizer/sessionizer/internal/statestore/redis"
)

// StartTimeout is how long Kafka, Redis and the input topics may take to appear.
const StartTimeout = 30 * time.Second

// Servers is the clients through which a pipeline administers Kafka and Redis. It is safe for concurrent use.
type Servers struct {
	Pipeline  *pipeline.Pipeline
	Dialer    broker.Dialer
	Throttles *broker.Throttles // of all the Dialer's clients
	Kafka     *broker.Admin
	Redis     redis.DB
	Store     *statestore.Store
	Logger    *slog.Logger
	Warnings  *notice.Log
}

// Connect returns a pipeline's clients, which connect when they are first used. Call Close.
func Connect(pipe *pipeline.Pipeline, logger *slog.Logger) (*Servers, error) {
	warnings := notice.New(logger)
	pipe.Secrets.OnFailure(func(err error) {
		warnings.Warn("a secret's file cannot be used now, so what it last held stands", "error", err)
	})
	throttles := broker.NewThrottles(warnings.Throttle)
	dialer := pipe.Dialer().WithWarnings(warnings.Throttle).WithThrottles(throttles)
	kafka, err := broker.NewAdmin(dialer)
	if err != nil {
		return nil, err
	}
	db := redis.Open(pipe.Redis)
	return &Servers{
		Pipeline:  pipe,
		Dialer:    dialer,
		Throttles: throttles,
		Kafka:     kafka,
		Redis:     db,
		Store:     statestore.New(db, pipe.Group),
		Logger:    logger,
		Warnings:  warnings,
	}, nil
}

// connectNow is Connect for a command that fails at once if the brokers cannot be reached.
func connectNow(ctx context.Context, pipe *pipeline.Pipeline, logger *slog.Logger) (*Servers, error) {
	if err := pipe.Dialer().Reach(ctx); err != nil {
		return nil, err
	}
	return Connect(pipe, logger)
}

// Close closes the clients.
func (s *Servers) Close() {
	s.Kafka.Close()
	s.Redis.Close()
}

// ProbeRedis checks that Redis allows what the group needs, and returns the ways in which it is set up to lose keys.
func (s *Servers) ProbeRedis(ctx context.Context) (risks []string, err error) {
	if err := s.Redis.Probe(ctx, s.Pipeline.Group+":"); err != nil {
		return nil, err
	}
	if err := live.Probe(ctx, s.Redis, s.Pipeline.Group, s.Pipeline.LivePrefix); err != nil {
		return nil, err
	}
	return s.Redis.Risks(ctx), nil
}

// ReadHistory returns the group's topology, with the tasks that it has run before. It fails if the
// group's state does not fit the pipeline, and then still returns the topology.
func (s *Servers) ReadHistory(ctx context.Context) (*resume.Topology, error) {
	claims, _, err := resume.ReadClaims(ctx, s.Kafka, s.Pipeline)
	if err != nil {
		return nil, err
	}
	if err := resume.RefuseSealed(claims.Seal()); err != nil {
		return nil, err
	}
	expectClaimed(s, claims)
	topology, err := resume.ReadTopology(ctx, s.Kafka, s.Pipeline, claims)
	if err != nil {
		return nil, err
	}
	return topology, s.Policy(topology).CheckHistory(ctx, s.Kafka, s.Store)
}

// Policy returns the pipeline's policy on stored state.
func (s *Servers) Policy(topology *resume.Topology) resume.Policy {
	return resume.Policy{Pipeline: s.Pipeline, Topology: topology, Warnings: s.Warnings.Throttle}
}
