package service

import (
	"context"
	"io"
	"log/slog"
	"time"

	"github.com/sessionizer/sessionizer/internal/base/retry"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/emit"
	"github.com/sessionizer/sessionizer/internal/kafka/broker"
	"github.com/sessionizer/sessionizer/internal/pipeline"
	"github.com/sessionizer/sessionizer/internal/pipeline/notice"
	"github.com/sessionizer/sessionizer/internal/pipeline/tableset"
	"github.com/sessionizer/sessionizer/internal/service/admin"
	"github.com/sessionizer/sessionizer/internal/service/budget"
	"github.com/sessionizer/sessionizer/internal/service/live"
	"github.com/sessionizer/sessionizer/internal/service/resume"
	"github.com/sessionizer/sessionizer/internal/service/telemetry"
	"github.com/sessionizer/sessionizer/internal/statestore"
	"github.com/sessionizer/sessionizer/internal/task"
)

// environment is what start-up has found. It never changes afterwards, so any goroutine may use it.
type environment struct {
	pipe      *pipeline.Pipeline
	topology  *resume.Topology
	tasks     *task.Config
	encodings admin.OutputEncodings
	tables    *tableset.Set // nil if there are none

	limits broker.Offsets // where --until-end stops; nil without it
	flush  bool

	budget          budget.Budget
	maxBarrierBytes int

	kafka     cluster
	throttles *broker.Throttles
	store     *statestore.Store
	live      live.Group

	stdout    io.Writer
	logger    *slog.Logger
	warnings  *notice.Log
	telemetry *telemetry.Server
}

func (e *environment) policy() resume.Policy {
	return resume.Policy{Pipeline: e.pipe, Topology: e.topology, Warnings: e.warnings.Throttle}
}

// patientStartTimeout allows for a quota on requests, under which each of start-up's requests may wait a second,
// for brokers that are creating thousands of partitions, and for other replicas that have yet to take added partitions.
const patientStartTimeout = 3 * time.Minute

// starter is one start-up.
type starter struct {
	servers *admin.Servers
	options Options
	tables  *tableset.Set
	timeout time.Duration

	topology  *resume.Topology // the last that was read, also after a failure; nil if none was
	preparing bool             // the servers have answered, and the topics are being created
}

// start waits for the servers, prepares the topics and fences an earlier run. A pipeline that does
// not belong in its group is refused before anything is created, registered or fenced.
func (s *starter) start(ctx context.Context) (*environment, *emit.Producer, error) {
	env, producer, err := s.attempt(ctx)
	wasThrottled := s.servers.Throttles.Of(broker.OtherTraffic).Total > admin.StartTimeout/3
	if err == nil || retry.IsFatal(err) || ctx.Err() != nil || !wasThrottled && !s.preparing {
		return env, producer, err
	}
	s.servers.Logger.Warn("Kafka's throttles or its work on new topics have used up the time for starting; "+
		"starting again with more", "error", err)
	s.timeout = patientStartTimeout
	return s.attempt(ctx)
}

func (s *starter) attempt(ctx context.Context) (*environment, *emit.Producer, error) {
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	servers := s.servers
	pipe := servers.Pipeline

	transactionsV2, err := await(ctx, servers, func(ctx context.Context) (bool, error) {
		if err := s.reachBrokers(ctx); err != nil {
			return false, err
		}
		return servers.Kafka.TransactionsV2(ctx)
	})
	if err != nil {
		return nil, nil, err
	}
	if err := s.admit(ctx); err != nil {
		return nil, nil, err
	}

	encodings, err := await(ctx, servers, func(ctx context.Context) (admin.OutputEncodings, error) {
		return admin.RegisterSchemas(ctx, pipe)
	})
	if err != nil {
		return nil, nil, err
	}
	s.preparing = true
	topology, err := await(ctx, servers, admin.Topics{Servers: servers, Topology: s.topology}.PrepareShuffles)
	if err != nil {
		return nil, nil, err
	}
	s.topology = topology
	return s.equip(ctx, transactionsV2, encodings)
}

// reachBrokers returns nil if the brokers answer, and take the requests that a replica makes.
func (s *starter) reachBrokers(ctx context.Context) error {
	err := s.servers.Dialer.Reach(ctx)
	s.options.Telemetry.Metrics.SetKafkaReachable(err == nil)
	if err != nil {
		return err
	}
	return s.servers.VerifyBrokers(ctx)
}

// findInputAndRedis waits for both, and returns the ways in which Redis is set up to lose keys.
func (s *starter) findInputAndRedis(ctx context.Context) (risks []string, err error) {
	servers := s.servers
	_, err = await(ctx, servers, func(ctx context.Context) ([]record.Topic, error) {
		return resume.DescribeInputs(ctx, servers.Kafka, servers.Pipeline)
	})
	if err != nil {
		return nil, err
	}
	return await(ctx, servers, servers.ProbeRedis)
}

// equip prepares the other topics of the starter's topology, and connects the producer.
func (s *starter) equip(
	ctx context.Context, transactionsV2 bool, encodings admin.OutputEncodings,
) (*environment, *emit.Producer, error) {
	servers := s.servers
	options := s.options
	pipe := servers.Pipeline
	topology := s.topology
	batchBytes, err := await(ctx, servers, admin.Topics{Servers: servers, Topology: topology}.Prepare)
	if err != nil {
		return nil, nil, err
	}
	owner, err := await(ctx, servers, servers.Owner)
	if err != nil {
		return nil, nil, err
	}
	var limits broker.Offsets
	if options.UntilEnd {
		limits, err = awaitInputEnds(ctx, servers, topology)
		if err != nil {
			return nil, nil, err
		}
	}

	producer := emit.NewProducer(emit.Options{
		Dialer:          servers.Dialer,
		TransactionalID: admin.TransactionalID(pipe),
		TransactionsV2:  transactionsV2,
		Group:           pipe.Group,
		OutputTopic:     pipe.OutputTopic,
		Upsert:          pipe.Upsert,
		DeadLetterTopic: pipe.DeadLetterTopic,
		JournalTopic:    pipe.JournalTopic(),
		ShuffleTopics:   record.TopicNames(topology.Topics[len(pipe.InputTopics):]),
		BatchBytes:      batchBytes,
		Warnings:        servers.Warnings.Throttle,
	})
	if err := awaitSuccess(ctx, servers, producer.Connect); err != nil {
		return nil, nil, err
	}
	admin.WarnOfPermissions(ctx, servers, topology)

	memory := budget.Budget{Gauge: options.Memory}
	return &environment{
		pipe:            pipe,
		topology:        topology,
		tasks:           pipe.TaskConfig(topology.Layout, producer.MaxRecordBytes),
		encodings:       encodings,
		tables:          s.tables,
		limits:          limits,
		flush:           options.Flush,
		budget:          memory,
		maxBarrierBytes: memory.MaxGrownBarrierBytes(),
		kafka:           servers.Kafka,
		throttles:       servers.Throttles,
		store:           servers.Store.OwnedBy(owner),
		live:            servers.LiveGroup(owner),
		stdout:          options.Stdout,
		logger:          options.Logger,
		warnings:        servers.Warnings,
		telemetry:       options.Telemetry,
	}, producer, nil
}

// admit reads the group's topology, and returns nil once the input and Redis are there, the stored state fits,
// and nothing else is running in the group or has committed there. It changes nothing but by a transition.
func (s *starter) admit(ctx context.Context) error {
	servers := s.servers
	// A missing input is the likeliest mistake, so it is reported before the group is looked at.
	risks, err := s.findInputAndRedis(ctx)
	if err != nil {
		return err
	}
	for _, risk := range risks {
		servers.Logger.Warn(risk, "state_backup", servers.Pipeline.StateBackup)
	}

	topology, err := s.readHistory(ctx)
	s.topology = topology
	if err != nil {
		return err
	}
	if err := servers.Pipeline.CheckErasureReach(&topology.Layout); err != nil {
		return retry.Fatal(err)
	}
	if topology.KeptDirect(servers.Pipeline) {
		servers.Logger.Warn(resume.KeptDirectAdvice)
	}
	return awaitSuccess(ctx, servers, func(ctx context.Context) error {
		if err := admin.AwaitAdmission(ctx, servers, topology); err != nil {
			return err
		}
		commits, err := servers.Kafka.AllCommitted(ctx, servers.Pipeline.Group)
		if err != nil {
			return err
		}
		return servers.Policy(topology).CheckOverwritten(commits)
	})
}

// awaitInputEnds returns the end offset of every input partition.
func awaitInputEnds(ctx context.Context, servers *admin.Servers, topology *resume.Topology) (broker.Offsets, error) {
	return await(ctx, servers, func(ctx context.Context) (broker.Offsets, error) {
		ends, err := servers.Kafka.EndOffsets(ctx, servers.Pipeline.InputTopics...)
		if err != nil {
			return nil, err
		}
		for _, partition := range topology.Layout.Inputs {
			if _, err := ends.Of(partition); err != nil {
				return nil, err
			}
		}
		return ends, nil
	})
}

// awaitSuccess repeats a step of start-up until it succeeds, fails fatally or runs out of time.
func awaitSuccess(ctx context.Context, servers *admin.Servers, step func(context.Context) error) error {
	warn := func(err error) { servers.Warnings.Warn("cannot start yet; trying again", "error", err) }
	return retry.Do(ctx, func() error { return step(ctx) }, warn)
}

// await is awaitSuccess for a step that has a result.
func await[T any](ctx context.Context, servers *admin.Servers, step func(context.Context) (T, error)) (T, error) {
	var result T
	err := awaitSuccess(ctx, servers, func(ctx context.Context) (err error) {
		result, err = step(ctx)
		return err
	})
	return result, err
}
