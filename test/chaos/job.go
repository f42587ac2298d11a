//go:build linux

package main

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sessionizer/sessionizer/test/chaos/load"
	"github.com/sessionizer/sessionizer/test/chaos/oracle"
	"github.com/sessionizer/sessionizer/test/chaos/rig"
)

// path is how events reach their sessions. It is also the name of the job's group.
type path string

const (
	direct   path = "direct"
	shuffled path = "shuffled"
)

// The partitions are few. The brokers do most of a run's work, and their work grows with the partitions in
// each transaction.
const (
	inputPartitions  = 6
	outputPartitions = 2
)

// jobOptions is what differs between the modes' jobs.
type jobOptions struct {
	query             string
	tapped            bool // whether the replicas connect through the taps
	shufflePartitions int
	tick              time.Duration // the time between two writes of the load
}

// A job has three replicas. The first two have an INSTANCE_ID, and the last has none.
const (
	replicas      = 3
	namedReplicas = 2
	anonymous     = 2 // the index of the last replica
)

// job is one group, with its topics, replicas and load.
type job struct {
	*harness
	jobOptions
	group    path
	replicas [replicas]*rig.Replica // A named replica's Name is its transactional id.
	feeder   *load.Feeder
	producer *kgo.Client
	stopLoad func() // It returns after the last write.

	mu sync.Mutex
	// written holds the timestamp of the latest committed result in each partition of the output.
	written [outputPartitions]time.Time
}

func (j *job) topic(role string) string { return string(j.group) + "-" + role }

// newJob creates a job's topics, and starts nothing.
func (h *harness) newJob(ctx context.Context, group path, o jobOptions) (j *job, err error) {
	j = &job{harness: h, jobOptions: o, group: group}
	j.feeder = &load.Feeder{
		Topic: j.topic("input"),
		Tick:  o.tick,
		Shape: load.Shape{
			Seed:       h.seed,
			Rate:       h.rate,
			Partitions: inputPartitions,
			Scattered:  group == shuffled,
		},
	}
	for i := range j.replicas {
		j.replicas[i], err = j.newReplica(ctx, i)
		if err != nil {
			return nil, err
		}
	}

	j.producer, err = h.kafka.NewClient()
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, j.producer.Close)
	h.jobs = append(h.jobs, j)

	if err := h.kafka.CreateTopic(ctx, j.topic("input"), inputPartitions); err != nil {
		return nil, err
	}
	return j, h.kafka.CreateTopic(ctx, j.topic("output"), outputPartitions)
}

func (j *job) newReplica(ctx context.Context, index int) (*rig.Replica, error) {
	instanceID := string(rune('a' + index))
	name := string(j.group) + "-" + instanceID
	if index == anonymous {
		instanceID = ""
	}
	shuffle := "SHUFFLE=never"
	if j.group == shuffled {
		shuffle = fmt.Sprint("SHUFFLE_PARTITIONS=", j.shufflePartitions)
	}
	redisURL, err := j.redis.URL(ctx, j.tapped, name)
	if err != nil {
		return nil, err
	}

	return j.rig.NewReplica(ctx, name, j.binary,
		"BROKERS="+strings.Join(j.kafka.Seeds(j.tapped), ","),
		"REDIS_URL="+redisURL,
		"GROUP="+string(j.group),
		"INSTANCE_ID="+instanceID,
		"INPUT_TOPICS="+j.topic("input"),
		"OUTPUT_TOPIC="+j.topic("output"),
		shuffle,
		"QUERY="+j.query,
		"TIME=ts",
		"WATERMARK_DELAY="+oracle.Delay.String(),
		"IDLE_TIMEOUT=4m", // No partition may ever be idle, since the answer would then depend on the clock.
	)
}

// preload is the span of event time that is written before the replicas start. It has no late events.
const preload = oracle.Gap + oracle.Delay

// addCheckedJobs adds a job for each path, whose answer the oracle knows.
func (h *harness) addCheckedJobs(ctx context.Context, tapped bool) error {
	for _, group := range h.paths() {
		j, err := h.newJob(ctx, group, jobOptions{
			query:             oracle.Query,
			tapped:            tapped,
			shufflePartitions: 3,
			tick:              250 * time.Millisecond,
		})
		if err != nil {
			return err
		}
		j.feeder.Stream = j.feeder.Visits(j.feeder.Events(preload))
	}
	return nil
}

// launch starts the checked jobs. The load goes on only once the preload is
// committed, and with it every watermark, as oracle.Epoch asks.
func (h *harness) launch(ctx context.Context) error {
	err := h.forEachJob(ctx, func(j *job, ctx context.Context) error {
		if err := j.feeder.Write(ctx, j.producer, j.feeder.Events(preload)-j.feeder.Taken()); err != nil {
			return err
		}
		if err := j.startStaggered(ctx, j.replicas[:]); err != nil {
			return err
		}
		return j.awaitOffsets(ctx, j.topic("input"), 0)
	})
	if err != nil {
		return err
	}

	for _, j := range h.jobs {
		j.startLoad(ctx)
		if err := j.followOutput(ctx, j.noteResult); err != nil {
			return err
		}
	}
	return h.forEachJob(ctx, (*job).awaitProgress)
}

// stagger makes a replica join while the replica before it is still adding its partitions.
const stagger = 300 * time.Millisecond

func (j *job) startStaggered(ctx context.Context, stopped []*rig.Replica) error {
	for _, r := range stopped {
		if err := r.Start(ctx); err != nil {
			return err
		}
		if err := rig.Sleep(ctx, stagger); err != nil {
			return err
		}
	}
	return nil
}

func (j *job) startLoad(ctx context.Context) {
	stop := make(chan struct{})
	stopped := make(chan struct{})
	j.stopLoad = func() {
		close(stop)
		<-stopped
	}
	go func() {
		defer close(stopped)
		if err := j.feeder.Run(ctx, j.producer, stop); err != nil {
			j.rig.Fail(err)
		}
	}()
}

// followOutput visits each result as a read_committed reader gets it, until ctx ends.
func (j *job) followOutput(ctx context.Context, visit func(*kgo.Record)) error {
	client, err := j.kafka.NewClient(kgo.ConsumeTopics(j.topic("output")))
	if err != nil {
		return err
	}
	go func() {
		defer client.Close()
		for ctx.Err() == nil { // An error that lasts shows as a stall.
			client.PollFetches(ctx).EachRecord(visit)
		}
	}()
	return nil
}

func (j *job) running() (running []*rig.Replica) {
	for _, r := range j.replicas {
		if r.Running() {
			running = append(running, r)
		}
	}
	return running
}

func stopAll(ctx context.Context, running []*rig.Replica) error {
	return inParallel(ctx, running, func(ctx context.Context, r *rig.Replica) error { return r.Stop(ctx) })
}
