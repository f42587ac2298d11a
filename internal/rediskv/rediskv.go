// Package rediskv is the Redis client behind a statestore.Store. It alone knows the
// client's types, since each package that can reach them takes seconds longer to compile.
package rediskv

import (
	"context"
	"fmt"
	"strconv"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"

	"github.com/sessionizer/sessionizer/internal/retry"
	"github.com/sessionizer/sessionizer/internal/statestore"
)

// The client would otherwise print, in its own format, errors that it also returns.
func init() { logging.Disable() }

// DB is a Redis. It is safe for concurrent use. Its methods try once; the errors of
// those that cannot succeed are retry.Fatal.
type DB interface {
	statestore.Backend
	// Probe checks that Redis answers and allows what a Store does, with keys that
	// start with the prefix and that it deletes again.
	Probe(ctx context.Context, prefix string) error
	// Risks says, in a sentence each, how Redis is set up to lose keys. It has none where it may not ask.
	Risks(ctx context.Context) []string
	// Keys returns those that start with a prefix.
	Keys(ctx context.Context, prefix string) ([]string, error)
	// Remove deletes keys of any tasks.
	Remove(ctx context.Context, keys []string) error
	Close()
}

type db struct{ client *redis.Client }

// Open returns a DB. It connects when first used.
func Open(address Address) DB {
	options, _ := redis.ParseURL(address.url) // ParseAddress has checked it
	// Callers retry, and tell the user that they do.
	options.ContextTimeoutEnabled, options.MaxRetries, options.DialerRetries = true, -1, 1
	return &db{redis.NewClient(options)}
}

func (d *db) Close() { _ = d.client.Close() }

func (d *db) Probe(ctx context.Context, prefix string) error {
	key := prefix + "{probe}"
	_, err := d.client.Pipelined(ctx, func(p redis.Pipeliner) error {
		p.ZAdd(ctx, key, redis.Z{Member: key})
		p.Set(ctx, key+":chunk", "", 0)
		p.MGet(ctx, key+":chunk")
		p.ZRangeArgs(ctx, redis.ZRangeArgs{Key: key, Start: 0, Stop: 0, ByScore: true})
		p.Unlink(ctx, key+":chunk")
		p.ZRem(ctx, key, key)
		return nil
	})
	if err == nil {
		return nil
	}
	if redis.IsAuthError(err) || redis.IsPermissionError(err) {
		err = retry.Fatal(err)
	}
	return fmt.Errorf("using Redis at %s: %w", d.client.Options().Addr, err)
}

func (d *db) Risks(context.Context) []string { return nil }

func (d *db) Put(ctx context.Context, entries []statestore.Entry) error {
	_, err := d.client.Pipelined(ctx, func(p redis.Pipeliner) error {
		for _, e := range entries {
			p.ZAdd(ctx, e.Index, redis.Z{Score: float64(e.Sequence), Member: e.Key})
			p.Set(ctx, e.Key, e.Value, 0)
		}
		return nil
	})
	return err
}

func (d *db) Get(ctx context.Context, keys []string) ([][]byte, error) {
	replies, err := d.client.MGet(ctx, keys...).Result()
	values := make([][]byte, len(replies))
	for i, reply := range replies {
		if text, exists := reply.(string); exists {
			values[i] = []byte(text)
		}
	}
	return values, err
}

func (d *db) Count(ctx context.Context, keys []string) (int, error) {
	n, err := d.client.Exists(ctx, keys...).Result()
	return int(n), err
}

func (d *db) Listed(ctx context.Context, index string, upTo uint64) ([]string, error) {
	return d.client.ZRangeArgs(ctx, redis.ZRangeArgs{Key: index, Start: "-inf", Stop: strconv.FormatUint(upTo, 10), ByScore: true}).Result()
}

func (d *db) Delete(ctx context.Context, index string, keys []string) error {
	if err := d.client.Unlink(ctx, keys...).Err(); err != nil {
		return err
	}
	return d.client.ZRem(ctx, index, keys).Err()
}

func (d *db) Keys(ctx context.Context, prefix string) (keys []string, err error) {
	scan := d.client.Scan(ctx, 0, prefix+"*", 1000).Iterator()
	for scan.Next(ctx) {
		keys = append(keys, scan.Val())
	}
	return keys, scan.Err()
}

func (d *db) Remove(ctx context.Context, keys []string) error {
	return d.client.Unlink(ctx, keys...).Err()
}
