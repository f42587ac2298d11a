// Package redis is the Redis client behind a statestore.Store, for one server, Sentinel or
// Cluster. It alone knows the client's types, since each package that can reach them takes
// seconds longer to compile.
package redis

import (
	"context"
	"slices"
	"strconv"

	"github.com/redis/go-redis/v9"
)

// DB is a Redis. It is safe for concurrent use. Its methods try once, and a later try follows a
// failover. Errors of Probe, Keys and Remove that waiting cannot mend are retry.Fatal. Those of
// the Backend never are, so that a running service outlasts a mistake made on the server.
type DB interface {
	Backend
	// Probe checks that Redis answers and allows what a Store does, Count aside, with keys
	// that start with the prefix and that it deletes again. Several may run at once.
	Probe(ctx context.Context, prefix string) error
	// Risks says, in a sentence each, how Redis is set up to lose keys. It has none where it may not ask.
	Risks(ctx context.Context) []string
	// Keys returns those that start with a prefix, sorted.
	Keys(ctx context.Context, prefix string) ([]string, error)
	// Remove deletes any number of keys, of any tasks.
	Remove(ctx context.Context, keys []string) error
	Close()
}

type db struct {
	address Address
	client  redis.UniversalClient
}

// Open returns a DB. It connects when first used.
//
//go:noinline // or its callers would reach the client's types
func Open(address Address) DB { return &db{address, newClient(address)} }

func (d *db) Close() { _ = d.client.Close() }

// tripKeys is the most that Keys and Remove take in one round trip.
const tripKeys = 1000

func (d *db) Put(ctx context.Context, entries []Entry) error {
	_, err := d.client.Pipelined(ctx, func(p redis.Pipeliner) error {
		for _, e := range entries {
			p.ZAdd(ctx, e.Index, redis.Z{Score: float64(e.Sequence), Member: e.Key})
			p.Set(ctx, e.Key, e.Value, 0)
		}
		return nil
	})
	return d.failed(ctx, err)
}

func (d *db) Get(ctx context.Context, keys []string) ([][]byte, error) {
	replies, err := d.client.MGet(ctx, keys...).Result()
	values := make([][]byte, len(replies))
	for i, reply := range replies {
		if text, exists := reply.(string); exists {
			values[i] = []byte(text)
		}
	}
	return values, d.failed(ctx, err)
}

func (d *db) Count(ctx context.Context, keys []string) (int, error) {
	n, err := d.client.Exists(ctx, keys...).Result()
	return int(n), d.failed(ctx, err)
}

func (d *db) Listed(ctx context.Context, index string, upTo uint64) ([]string, error) {
	keys, err := d.client.ZRangeArgs(ctx, redis.ZRangeArgs{Key: index, Start: "-inf", Stop: strconv.FormatUint(upTo, 10), ByScore: true}).Result()
	return keys, d.failed(ctx, err)
}

func (d *db) Delete(ctx context.Context, index string, keys []string) error {
	if err := d.client.Unlink(ctx, keys...).Err(); err != nil {
		return d.failed(ctx, err)
	}
	return d.failed(ctx, d.client.ZRem(ctx, index, keys).Err())
}

func (d *db) Keys(ctx context.Context, prefix string) ([]string, error) {
	// A cluster node that is taken for the only server would list its own keys, and say nothing.
	if err := d.acrossSlots(ctx, prefix, func(p redis.Pipeliner, key string) { p.MGet(ctx, key) }); err != nil {
		return nil, d.refused(ctx, err)
	}
	keys, err := d.fromMasters(ctx, func(master *redis.Client) ([]string, error) {
		scan := master.Scan(ctx, 0, prefix+"*", tripKeys).Iterator()
		return slices.Collect(scan.Vals(ctx)), scan.Err()
	})
	return keys, d.refused(ctx, err)
}

func (d *db) Remove(ctx context.Context, keys []string) error {
	for some := range slices.Chunk(keys, tripKeys) {
		p := d.client.Pipeline()
		for _, key := range some {
			p.Unlink(ctx, key) // one each, as their slots differ
		}
		if _, err := p.Exec(ctx); err != nil {
			return d.refused(ctx, err)
		}
	}
	return nil
}
