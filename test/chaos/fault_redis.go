//go:build linux

package main

import (
	"context"
	"fmt"
	"strconv"
	"time"
)

func (b *blow) limitRedis(ctx context.Context, bytes int64, policy string) error {
	return b.redis.Do(ctx, "CONFIG", "SET", "maxmemory-policy", policy, "maxmemory", strconv.FormatInt(bytes, 10))
}

func (b *blow) exhaustRedis(ctx context.Context) error {
	return endure(ctx, &b.redis.Tap.OutOfMemory, b.between(500*time.Millisecond, 2*time.Second),
		func() error { return b.limitRedis(ctx, 1, "noeviction") }, func() error { return b.limitRedis(ctx, 0, "noeviction") })
}

// lose has Redis lose keys, and then moves a replica's tasks by a kill or a hand-over.
// It has hit once a restore finds a checkpoint missing.
func (b *blow) lose(ctx context.Context, loss func(context.Context) error) error {
	victim := b.random.IntN(namedReplicas)
	move := crash
	missing := b.redis.Tap.Missing.Load()
	if b.random.IntN(2) == 0 {
		victim = b.random.IntN(replicas)
		move = b.handOver
	}
	if err := loss(ctx); err != nil {
		return err
	}
	err := b.each(ctx, func(j *job, ctx context.Context) error {
		if err := move(ctx, j.replicas[victim]); err != nil {
			return err
		}
		return j.awaitProgress(ctx)
	})
	return landed(b.redis.Tap.Missing.Load() > missing, err)
}

func (b *blow) restartRedis(ctx context.Context) error { return b.lose(ctx, b.redis.Restart) }

func (b *blow) flushRedis(ctx context.Context) error {
	return b.lose(ctx, func(ctx context.Context) error { return b.redis.Do(ctx, "FLUSHALL") })
}

func (b *blow) failRedisOver(ctx context.Context) error {
	commit := func(ctx context.Context) error { return b.each(ctx, (*job).awaitCommits) }
	return b.lose(ctx, func(ctx context.Context) error { return b.redis.FailOver(ctx, commit) })
}

func (b *blow) evictFromRedis(ctx context.Context) error { return b.lose(ctx, b.crowdRedis) }

// crowdRedis writes another tenant's keys to a Redis that is nearly full, until a third as many
// are evicted as there were. So chains get holes, and are not simply gone.
func (b *blow) crowdRedis(ctx context.Context) error {
	const room, batch, valueBytes = 256 << 10, 16, "16000"
	used, err := b.redis.Info(ctx, "used_memory")
	if err != nil {
		return err
	}
	keys, err := b.redis.Info(ctx, "keys")
	if err != nil {
		return err
	}
	if err := b.redis.Do(ctx, "CONFIG", "RESETSTAT"); err != nil {
		return err
	}
	if err := b.limitRedis(ctx, used+room, "allkeys-random"); err != nil {
		return err
	}
	ballast := []string{"DEL"}
	for evicted := int64(0); evicted <= keys/3; {
		write := []string{"EVAL", "for _, key in ipairs(KEYS) do redis.call('SETRANGE', key, ARGV[1], 'x') end", strconv.Itoa(batch)}
		for range batch {
			key := fmt.Sprint("ballast:", len(ballast))
			ballast = append(ballast, key)
			write = append(write, key)
		}
		if err := b.redis.Do(ctx, append(write, valueBytes)...); err != nil {
			return err
		}
		evicted, err = b.redis.Info(ctx, "evicted_keys")
		if err != nil {
			return err
		}
	}
	if err := b.limitRedis(ctx, 0, "noeviction"); err != nil {
		return err
	}
	return b.redis.Do(ctx, ballast...)
}
