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

// path is how events reach their sessions. It names the group too.
type path string

const (
	direct   path = "direct"
	shuffled path = "shuffled"
)

// The brokers' work, which is most of a run's, goes by the partitions in each transaction.
const (
	inputPartitions  = 6
	outputPartitions = 2
)

// plan is what differs between the modes' jobs.
type plan struct {
	query             string
	tapped            bool // the replicas go through the taps
	shufflePartitions int
	tick              time.Duration // of the load
}

// The replicas, by their place in a job. The last has no INSTANCE_ID.
const (
	namedReplicas = 2
	anonymous     = 2
	replicas      = 3
)

// job is one group, with its topics, replicas and load.
type job struct {
	*trial
	plan
	group    path
	replicas [replicas]*rig.Replica // a named one's Name is its transactional id
	feeder   *load.Feeder
	producer *kgo.Client
	stopLoad func() // returns after the last write

	mu      sync.Mutex
	written [outputPartitions]time.Time // when the latest committed result in each partition was
}

func (j *job) topic(role string) string { return string(j.group) + "-" + role }

// newJob creates the topics, and starts nothing.
func (t *trial) newJob(ctx context.Context, group path, p plan) (j *job, err error) {
	j = &job{trial: t, plan: p, group: group}
	j.feeder = &load.Feeder{
		Topic: j.topic("input"), Tick: p.tick,
		Shape: load.Shape{Seed: t.seed, Rate: t.rate, Partitions: inputPartitions, Scattered: group == shuffled},
	}
	shuffle := map[path]string{direct: "SHUFFLE=never", shuffled: fmt.Sprint("SHUFFLE_PARTITIONS=", p.shufflePartitions)}[group]
	for i, id := range [replicas]string{"a", "b", ""} {
		name := j.topic(string(rune('a' + i)))
		redis, err := t.redis.URL(ctx, p.tapped, name)
		if err != nil {
			return nil, err
		}
		// No partition is ever idle, since the answer would then depend on the clock.
		j.replicas[i], err = t.rig.NewReplica(ctx, name, t.binary,
			"BROKERS="+strings.Join(t.kafka.Seeds(p.tapped), ","), "REDIS_URL="+redis, "GROUP="+string(group), "INSTANCE_ID="+id,
			"INPUT_TOPICS="+j.topic("input"), "OUTPUT_TOPIC="+j.topic("output"), shuffle,
			"QUERY="+p.query, "TIME=ts", "WATERMARK_DELAY="+oracle.Delay.String(), "IDLE_TIMEOUT=4m")
		if err != nil {
			return nil, err
		}
	}
	j.producer, err = t.kafka.NewClient()
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, j.producer.Close)
	t.jobs = append(t.jobs, j)
	if err := t.kafka.CreateTopic(ctx, j.topic("input"), inputPartitions); err != nil {
		return nil, err
	}
	return j, t.kafka.CreateTopic(ctx, j.topic("output"), outputPartitions)
}

// prelude is the event time that is written before the replicas start. It has no late events.
const prelude = oracle.Gap + oracle.Delay

// addCheckedJobs adds a job for each path, whose answer the oracle knows.
func (t *trial) addCheckedJobs(ctx context.Context, tapped bool) error {
	for _, group := range t.paths() {
		j, err := t.newJob(ctx, group, plan{query: oracle.Query, tapped: tapped, shufflePartitions: 3, tick: 250 * time.Millisecond})
		if err != nil {
			return err
		}
		j.feeder.Stream = j.feeder.Visits(j.feeder.Events(prelude))
	}
	return nil
}

// launch starts the checked jobs. The load goes on only once the prelude is
// committed, and with it every watermark, as oracle.Epoch asks.
func (t *trial) launch(ctx context.Context) error {
	err := t.each(ctx, func(j *job, ctx context.Context) error {
		if err := j.feeder.Write(ctx, j.producer, j.feeder.Events(prelude)-j.feeder.Taken()); err != nil {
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
	for _, j := range t.jobs {
		j.startLoad(ctx)
		if err := j.followOutput(ctx, j.noteResult); err != nil {
			return err
		}
	}
	return t.each(ctx, (*job).awaitProgress)
}

// stagger makes a replica join while the one before is still adding its partitions.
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
		for ctx.Err() == nil { // an error that lasts shows as a stall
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
	return together(ctx, running, func(ctx context.Context, r *rig.Replica) error { return r.Stop(ctx) })
}
