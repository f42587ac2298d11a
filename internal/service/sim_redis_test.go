package service

import (
	"bytes"
	"context"
	"slices"

	"github.com/sessionizer/sessionizer/internal/statestore"
	"github.com/sessionizer/sessionizer/internal/statestore/redis"
)

// simRedis holds the chunks in the order of their writing, since their keys are random.
// One that has been deleted or evicted, but is still in its index, has no value.
type simRedis []redis.Entry

func (r simRedis) find(key string) int {
	return slices.IndexFunc(r, func(e redis.Entry) bool { return e.Key == key })
}

// simBackend is a replica's way to Redis.
type simBackend struct{ *simReplica }

func taskName(key string) string {
	task, _ := statestore.TaskOf(key)
	return task.String()
}

func (b simBackend) Put(ctx context.Context, entries []redis.Entry) error {
	entries = slices.Clone(entries)
	for i := range entries {
		entries[i].Value = bytes.Clone(entries[i].Value)
	}
	return b.request(ctx, "put "+taskName(entries[0].Key), func() error {
		for _, e := range entries {
			if at := b.world.redis.find(e.Key); at >= 0 {
				b.world.redis[at] = e
			} else {
				b.world.redis = append(b.world.redis, e)
			}
		}
		return nil
	})
}

func (b simBackend) get(ctx context.Context, name string, keys []string) ([][]byte, error) {
	return ask(ctx, b.simReplica, name+taskName(keys[0]), func() ([][]byte, error) {
		values := make([][]byte, len(keys))
		for i, key := range keys {
			if at := b.world.redis.find(key); at >= 0 {
				values[i] = b.world.redis[at].Value
			}
		}
		return values, nil
	})
}

func (b simBackend) Get(ctx context.Context, keys []string) ([][]byte, error) {
	return b.get(ctx, "get ", keys)
}

func (b simBackend) Count(ctx context.Context, keys []string) (int, error) {
	values, err := b.get(ctx, "count ", keys)
	return len(slices.DeleteFunc(values, func(value []byte) bool { return value == nil })), err
}

func (b simBackend) Listed(ctx context.Context, index string, upTo uint64) ([]string, error) {
	return ask(ctx, b.simReplica, "list "+taskName(index), func() (keys []string, _ error) {
		for _, e := range b.world.redis {
			if e.Index == index && e.Sequence <= upTo {
				keys = append(keys, e.Key)
			}
		}
		return keys, nil
	})
}

func (b simBackend) Delete(ctx context.Context, index string, keys []string) error {
	return b.request(ctx, "unlink "+taskName(index), func() error {
		b.world.redis = slices.DeleteFunc(b.world.redis, func(e redis.Entry) bool { return slices.Contains(keys, e.Key) })
		return nil
	})
}
