//go:build linux

package main

import (
	"context"
	"fmt"
	"strconv"
	"time"
)

func (f *fault) limitRedis(ctx context.Context, bytes int64, policy string) error {
	return f.redis.Do(ctx, "CONFIG", "SET", "maxmemory-policy", policy, "maxmemory", strconv.FormatInt(bytes, 10))
}

func (f *fault) exhaustRedis(ctx context.Context) error {
	begin := func() error { return f.limitRedis(ctx, 1, "noeviction") }
	heal := func() error { return f.limitRedis(ctx, 0, "noeviction") }
	return sustain(ctx, &f.redis.Tap.OutOfMemory, f.between(500*time.Millisecond, 2*time.Second), begin, heal)
}

// loseKeys has Redis lose keys, and then moves a replica's tasks by a kill or a hand-over.
// The fault has hit once a restore finds a checkpoint missing.
func (f *fault) loseKeys(ctx context.Context, loss func(context.Context) error) error {
	victim := f.random.IntN(namedReplicas)
	move := crash
	missing := f.redis.Tap.Missing.Load()
	if f.random.IntN(2) == 0 {
		victim = f.random.IntN(replicas)
		move = f.handOver
	}

	if err := loss(ctx); err != nil {
		return err
	}
	err := f.forEachJob(ctx, func(j *job, ctx context.Context) error {
		if err := move(ctx, j.replicas[victim]); err != nil {
			return err
		}
		return j.awaitProgress(ctx)
	})
	return outcomeOf(f.redis.Tap.Missing.Load() > missing, err)
}

func (f *fault) restartRedis(ctx context.Context) error { return f.loseKeys(ctx, f.redis.Restart) }

func (f *fault) flushRedis(ctx context.Context) error {
	return f.loseKeys(ctx, func(ctx context.Context) error { return f.redis.Do(ctx, "FLUSHALL") })
}

func (f *fault) failRedisOver(ctx context.Context) error {
	commit := func(ctx context.Context) error { return f.forEachJob(ctx, (*job).awaitCommits) }
	return f.loseKeys(ctx, func(ctx context.Context) error { return f.redis.FailOver(ctx, commit) })
}

func (f *fault) evictFromRedis(ctx context.Context) error { return f.loseKeys(ctx, f.fillRedis) }

// fillRedis writes another tenant's keys to a Redis that is nearly full, until it has evicted a third
// as many keys as it had. So the chains get holes, and are not simply gone.
func (f *fault) fillRedis(ctx context.Context) error {
	const freeBytes = 256 << 10
	used, err := f.redis.Info(ctx, "used_memory")
	if err != nil {
		return err
	}
	keys, err := f.redis.Info(ctx, "keys")
	if err != nil {
		return err
	}
	if err := f.redis.Do(ctx, "CONFIG", "RESETSTAT"); err != nil {
		return err
	}
	if err := f.limitRedis(ctx, used+freeBytes, "allkeys-random"); err != nil {
		return err
	}

	var ballast []string
	for evicted := int64(0); evicted <= keys/3; {
		written, err := f.writeBallast(ctx, len(ballast))
		if err != nil {
			return err
		}
		ballast = append(ballast, written...)
		evicted, err = f.redis.Info(ctx, "evicted_keys")
		if err != nil {
			return err
		}
	}

	if err := f.limitRedis(ctx, 0, "noeviction"); err != nil {
		return err
	}
	return f.redis.Do(ctx, append([]string{"DEL"}, ballast...)...)
}

// writeBallast writes a few large keys whose numbers begin at first, and returns their names.
func (f *fault) writeBallast(ctx context.Context, first int) (keys []string, err error) {
	const (
		count  = 16
		script = "for _, key in ipairs(KEYS) do redis.call('SETRANGE', key, 16000, 'x') end"
	)
	for i := range count {
		keys = append(keys, fmt.Sprint("ballast:", first+i))
	}
	command := append([]string{"EVAL", script, strconv.Itoa(count)}, keys...)
	return keys, f.redis.Do(ctx, command...)
}
