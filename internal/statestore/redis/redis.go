// Package redis is the Redis client behind a statestore.Store, for one server, for Sentinel or for Cluster.
//
// The package owns the forms of the URL, and the advice in Redis's errors. It reads only from masters, and no error
// holds a password. Its methods try once, so the caller must retry; a later try follows a failover.
//
// No other package sees the client's types, since each package that can reach them takes seconds longer to compile.
package redis

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"
)

// DB is a client of one Redis deployment. It is safe for concurrent use.
//
// Its own methods mark an error that waiting cannot mend with retry.Fatal. The methods of Backend never do,
// so that a running service outlasts a mistake that is made on the server.
type DB interface {
	Backend
	LiveBackend
	// Probe checks that Redis answers, and that it allows every command that a Store uses, except for Count's. It
	// writes keys that start with the prefix, and deletes them again. Several probes may run at once.
	Probe(ctx context.Context, prefix string) error
	// ProbeLive is Probe for the commands of a LiveBackend, on keys that start with either prefix.
	ProbeLive(ctx context.Context, booksPrefix, livePrefix string) error
	// Risks returns a sentence for each way in which Redis is set up to lose keys. It returns none if it may not ask.
	Risks(ctx context.Context) []string
	// Keys returns the keys that start with a prefix, sorted.
	Keys(ctx context.Context, prefix string) ([]string, error)
	// Label adds a label to an index, as Put does.
	Label(ctx context.Context, index, label string) error
	// Remove deletes any number of keys, of any tasks.
	Remove(ctx context.Context, keys []string) error
	// Close closes the connections.
	Close()
}

type db struct {
	address Address
	client  redis.UniversalClient
}

// Open returns a DB, which connects when first used.
func Open(address Address) DB { return &db{address: address, client: newClient(address)} }

func (d *db) Close() { _ = d.client.Close() }

// keysPerRequest is the most keys that Keys and Remove handle in one round trip.
const keysPerRequest = 1000

func (d *db) Put(ctx context.Context, entries []Entry) error {
	_, err := d.client.Pipelined(ctx, func(p redis.Pipeliner) error {
		for _, e := range entries {
			members := []redis.Z{{Score: float64(e.Sequence), Member: e.Key}}
			if e.Label != "" {
				members = append(members, redis.Z{Member: e.Label})
			}
			p.ZAdd(ctx, e.Index, members...)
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
	keys, err := d.client.ZRangeArgs(ctx, redis.ZRangeArgs{
		Key:     index,
		Start:   "-inf",
		Stop:    strconv.FormatUint(upTo, 10),
		ByScore: true,
	}).Result()
	return keys, d.failed(ctx, err)
}

func (d *db) Delete(ctx context.Context, index string, keys []string) error {
	if err := d.client.Unlink(ctx, keys...).Err(); err != nil {
		return d.failed(ctx, err)
	}
	return d.failed(ctx, d.client.ZRem(ctx, index, keys).Err())
}

// globEscaper makes text stand for itself in a pattern of SCAN.
var globEscaper = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`, `]`, `\]`)

func (d *db) Keys(ctx context.Context, prefix string) ([]string, error) {
	// A cluster node that is taken for the only server would list just its own keys, with no error. Reading keys
	// of many hash slots first makes that mistake show.
	if err := d.acrossHashSlots(ctx, prefix, func(p redis.Pipeliner, key string) { p.MGet(ctx, key) }); err != nil {
		return nil, d.classify(ctx, err)
	}

	keys, err := d.fromMasters(ctx, func(master *redis.Client) ([]string, error) {
		scan := master.Scan(ctx, 0, globEscaper.Replace(prefix)+"*", keysPerRequest).Iterator()
		return slices.Collect(scan.Vals(ctx)), scan.Err()
	})
	return keys, d.classify(ctx, err)
}

func (d *db) Label(ctx context.Context, index, label string) error {
	return d.classify(ctx, d.client.ZAdd(ctx, index, redis.Z{Member: label}).Err())
}

func (d *db) Remove(ctx context.Context, keys []string) error {
	for batch := range slices.Chunk(keys, keysPerRequest) {
		p := d.client.Pipeline()
		for _, key := range batch {
			p.Unlink(ctx, key) // a command for each key, since their hash slots differ
		}
		if _, err := p.Exec(ctx); err != nil {
			return d.classify(ctx, err)
		}
	}
	return nil
}
