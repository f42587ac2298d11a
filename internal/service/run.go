// Package service is the driver behind `sessionizer run`. It runs a task for each partition that the
// consumer group gives this replica, and commits the tasks' results, offsets and state together.
//
// Package task makes the decisions, and this package does the I/O. One goroutine, the main loop in
// replica.go, owns every task. It lends tasks to workers in the turns of a round, and gives
// their frozen changes to the one barrier in flight, which it waits for only at a hand-over or a
// stop. Restores, audits and the watcher's questions run beside the loop, and report on channels.
//
// After any failure to commit, the replica drops all its tasks and restores them from a stable read
// of the offsets. docs/internals.md gives the protocol, and why it is safe.
package service

import (
	"context"
	"io"
	"log/slog"
	"sync"
	"time"

	"github.com/sessionizer/sessionizer/internal/base/memory"
	"github.com/sessionizer/sessionizer/internal/consume"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/pipeline"
	"github.com/sessionizer/sessionizer/internal/service/admin"
	"github.com/sessionizer/sessionizer/internal/service/status"
	"github.com/sessionizer/sessionizer/internal/service/telemetry"
)

// Options says how one run differs from another with the same settings.
type Options struct {
	// UntilEnd reads no further than the end offsets seen at start-up, and returns
	// once the whole group has committed them.
	UntilEnd bool
	// Flush, with UntilEnd, closes every window at the end.
	Flush bool

	Stdout    io.Writer // for results, if there is no output topic
	Logger    *slog.Logger
	Telemetry *telemetry.Server
	Memory    memory.Gauge
}

// maxLinger is how long live records may gather between fetches. A record can wait twice that.
const maxLinger = 25 * time.Millisecond

// Run runs the service until ctx ends, and then commits and leaves the group.
// The pipeline must have passed ForService.
func Run(ctx context.Context, pipe *pipeline.Pipeline, options Options) error {
	servers, err := admin.Connect(pipe, options.Logger)
	if err != nil {
		return err
	}
	defer servers.Close()

	tables, err := servers.NewTables(options.Memory)
	if err != nil {
		return err
	}
	defer tables.Close()
	options.Telemetry.Page.ShowTables(func() []status.Table { return describeTables(tables) })

	s := &starter{servers: servers, options: options, tables: tables, timeout: admin.StartTimeout}
	err = s.loadTables(ctx)
	if err != nil && ctx.Err() != nil {
		return nil // asked to stop before anything was read
	}
	if err != nil {
		return admin.ExplainRefusal(ctx, servers, err)
	}

	for {
		err := serve(ctx, s)
		if !wasOutgrown(ctx, servers, s.topology, err) {
			return admin.ExplainRefusal(ctx, servers, err)
		}
		if ctx.Err() != nil {
			return nil
		}
		options.Logger.Info("partitions were added to the input; joining the group again to read them")
		options.Telemetry.Pause()
		s = &starter{servers: servers, options: options, tables: tables, timeout: patientStartTimeout}
	}
}

// serve runs a replica with the topology that start-up finds.
func serve(ctx context.Context, s *starter) error {
	servers := s.servers
	options := s.options
	env, producer, err := s.start(ctx)
	if err != nil && ctx.Err() != nil {
		return nil // asked to stop before anything was read
	}
	if err != nil {
		return err
	}
	defer producer.Close()

	pipe := servers.Pipeline
	topics := record.TopicNames(env.topology.Topics)
	linger := min(pipe.CommitInterval/20, maxLinger)
	reader, err := consume.NewReader(servers.Dialer, topics, env.budget.FetchBytes(), linger)
	if err != nil {
		return err
	}
	defer reader.Close()
	stopFollowing := env.tables.Follow(reader, topics)
	defer stopFollowing()

	group, err := consume.Join(servers.Dialer, consume.JoinOptions{
		Group:        pipe.Group,
		InstanceID:   pipe.InstanceID,
		Topics:       topics,
		MemberName:   admin.MemberName(env.topology),
		CheckMembers: func(ctx context.Context) error { return admin.CheckMembers(ctx, servers, env.topology) },
		Warnings:     servers.Warnings.Throttle,
	})
	if err != nil {
		return err
	}
	defer group.Leave(context.WithoutCancel(ctx))

	var watchers sync.WaitGroup
	defer watchers.Wait()
	watching, stopWatching := context.WithCancel(ctx)
	defer stopWatching()
	watchers.Go(func() { servers.WatchBrokers(watching, maintenanceInterval) })

	layout := &env.topology.Layout
	options.Logger.Info("started", "group", pipe.Group, "partitions", len(layout.Inputs),
		"shuffle_partitions", len(layout.Receivers()), "http", options.Telemetry.Address())
	return newReplica(env, group, reader, producer).run(ctx)
}
