package testbed

import (
	"context"

	"github.com/redis/go-redis/v9"
)

// RedisKeys is what tests do to a Bed's keys. It hides the client's types, since
// each package that can reach them takes seconds longer to compile.
type RedisKeys interface {
	Keys(ctx context.Context, pattern string) Reply[[]string]
	Get(ctx context.Context, key string) Reply[string]
	Del(ctx context.Context, keys ...string) Reply[int64]
	SetRange(ctx context.Context, key string, offset int64, value string) Reply[int64]
}

// Reply is Redis's answer to a command.
type Reply[T any] interface {
	Val() T
	Err() error
}

type redisKeys struct{ client *redis.Client }

func (r redisKeys) Keys(ctx context.Context, pattern string) Reply[[]string] {
	return r.client.Keys(ctx, pattern)
}

func (r redisKeys) Get(ctx context.Context, key string) Reply[string] { return r.client.Get(ctx, key) }

func (r redisKeys) Del(ctx context.Context, keys ...string) Reply[int64] {
	return r.client.Del(ctx, keys...)
}

func (r redisKeys) SetRange(ctx context.Context, key string, offset int64, value string) Reply[int64] {
	return r.client.SetRange(ctx, key, offset, value)
}
