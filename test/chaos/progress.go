//go:build linux

package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sessionizer/sessionizer/test/chaos/rig"
)

const (
	watermarkMetric = "sessionizer_watermark_timestamp_seconds"
	idleMetric      = "sessionizer_partition_idle"
)

// taskTopics returns the topics that the group reads.
func (j *job) taskTopics() []string {
	return []string{j.topic("input"), j.topic("shuffle"), j.topic("shuffle-2")}[:1+j.shuffles]
}

// awaitProgress waits until every task has done some work after the call.
func (j *job) awaitProgress(ctx context.Context) error {
	watermark := j.loadTime().Add(-j.watermarkLag())
	if err := j.awaitCommits(ctx); err != nil {
		return err
	}
	return j.awaitSettled(ctx, watermark)
}

// awaitCommits waits until all offsets have passed the ends as they are now, and
// each partition of the output has a result that was written after the call.
func (j *job) awaitCommits(ctx context.Context) error {
	began := time.Now()
	err := inParallel(ctx, j.taskTopics(), func(ctx context.Context, topic string) error {
		return j.awaitOffsets(ctx, topic, 1)
	})
	if err != nil {
		return err
	}
	return j.rig.Await(ctx, func(context.Context) error {
		j.mu.Lock()
		defer j.mu.Unlock()
		if stale := slices.IndexFunc(j.written[:], began.After); stale >= 0 {
			return fmt.Errorf("%s/%d has no new result", j.topic("output"), stale)
		}
		return nil
	})
}

func (j *job) noteResult(r *kgo.Record) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.written[r.Partition] = r.Timestamp
}

// awaitOffsets waits until the group has committed a number of records beyond each partition's present end.
func (j *job) awaitOffsets(ctx context.Context, topic string, beyond int64) error {
	ends, err := j.kafka.List(ctx, j.kafka.Admin.ListEndOffsets, topic)
	if err != nil {
		return err
	}
	return j.rig.Await(ctx, func(ctx context.Context) error {
		committed, err := j.kafka.Admin.FetchOffsets(ctx, j.name)
		if err != nil {
			return fmt.Errorf("fetching the offsets of %s: %w", j.name, err)
		}
		for partition, end := range ends {
			if at := committed[topic][partition].At; at < end+beyond {
				return fmt.Errorf("%s/%d is committed up to %d, and not %d", topic, partition, at, end+beyond)
			}
		}
		return nil
	})
}

// awaitSettled waits until the running replicas share all tasks, and each task has reached a watermark.
func (j *job) awaitSettled(ctx context.Context, watermark time.Time) error {
	return j.rig.Await(ctx, func(ctx context.Context) error {
		tasks := 0
		for _, r := range j.running() {
			n, err := tasksAtWatermark(ctx, r, watermark)
			if err != nil {
				return err
			}
			tasks += n
		}

		want := inputPartitions + j.shuffles*j.shufflePartitions
		if tasks != want {
			return fmt.Errorf("the replicas of %s have %d tasks with a watermark, and not %d", j.name, tasks, want)
		}
		return nil
	})
}

// tasksAtWatermark returns the number of a replica's tasks. It fails unless the replica is ready, has
// tasks, and all of them have reached a watermark.
func tasksAtWatermark(ctx context.Context, r *rig.Replica, watermark time.Time) (int, error) {
	if err := r.Ready(ctx); err != nil {
		return 0, err
	}
	metrics, err := r.Metrics(ctx)
	if err != nil {
		return 0, err
	}

	watermarks := metrics[watermarkMetric]
	if len(watermarks) == 0 {
		return 0, fmt.Errorf("%s has no task with a watermark", r.Name)
	}
	if behind := float64(watermark.Unix()) - slices.Min(watermarks); behind > 0 {
		return 0, fmt.Errorf("a watermark of %s is %.1f s behind", r.Name, behind)
	}
	return len(watermarks), nil
}
