package statestore

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"

	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/retry"
)

// The client would otherwise print, in its own format, errors that it also returns.
func init() { logging.Disable() }

// Store is one group's checkpoints in Redis. It is safe for concurrent use.
// Its methods try once; the errors of those that cannot succeed are retry.Fatal.
type Store struct {
	client *redis.Client
	group  string
}

// Open returns a Store. It connects when first used.
func Open(address Address, group string) *Store {
	options, _ := redis.ParseURL(address.url) // ParseAddress has checked it
	// Callers retry, and tell the user that they do.
	options.ContextTimeoutEnabled, options.MaxRetries, options.DialerRetries = true, -1, 1
	return &Store{client: redis.NewClient(options), group: group}
}

// Close closes the connections.
func (s *Store) Close() { _ = s.client.Close() }

// Probe checks that Redis answers and allows what a Store does, with a key that
// it deletes again.
func (s *Store) Probe(ctx context.Context) error {
	key := s.group + ":{probe}"
	_, err := s.client.Pipelined(ctx, func(p redis.Pipeliner) error {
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
	return fmt.Errorf("using Redis at %s: %w", s.client.Options().Addr, err)
}

// pipelineBytes bounds one round trip, so that it fits the client's timeouts.
const pipelineBytes = 4 << 20

// Write stores each chain's latest checkpoint. It may be repeated.
func (s *Store) Write(ctx context.Context, chains []*Chain) error {
	pipe, size := s.client.Pipeline(), 0
	for _, c := range chains {
		for _, chunk := range c.chunks {
			if size >= pipelineBytes {
				if _, err := pipe.Exec(ctx); err != nil {
					return err
				}
				size = 0
			}
			pipe.ZAdd(ctx, c.indexKey(), redis.Z{Score: float64(c.pointer.Last), Member: chunk.Key})
			pipe.Set(ctx, chunk.Key, chunk.Value, 0)
			size += len(chunk.Value)
		}
	}
	_, err := pipe.Exec(ctx)
	return err
}

// Trim deletes the lineage's chunks that are at or below a committed chain's
// last sequence number and not on it. No later chain can hold those, so this is
// safe however late it runs.
func (s *Store) Trim(ctx context.Context, c *Chain) error {
	keys, err := s.client.ZRangeArgs(ctx, redis.ZRangeArgs{
		Key: c.indexKey(), Start: "-inf", Stop: strconv.FormatUint(c.pointer.Last, 10), ByScore: true,
	}).Result()
	keys = slices.DeleteFunc(keys, func(key string) bool { return c.holds(key) || !strings.HasPrefix(key, c.prefix) })
	if err != nil {
		return err
	}
	return s.delete(ctx, c, keys)
}

// Discard deletes a chain's latest checkpoint, which must be certain never to commit.
func (s *Store) Discard(ctx context.Context, c *Chain) error {
	var keys []string
	for _, chunk := range c.chunks {
		keys = append(keys, chunk.Key)
	}
	return s.delete(ctx, c, keys)
}

func (s *Store) delete(ctx context.Context, c *Chain, keys []string) error {
	if len(keys) == 0 {
		return nil
	}
	if err := s.client.Unlink(ctx, keys...).Err(); err != nil {
		return err
	}
	return s.client.ZRem(ctx, c.indexKey(), keys).Err()
}

// Loaded is a committed chain.
type Loaded struct {
	Chain    *Chain
	Changes  [][]byte // of each checkpoint, oldest first
	Offset   int64
	Identity Identity
}

// DamagedError means that a checkpoint is missing or corrupt.
type DamagedError struct {
	Key   string
	Cause error
}

func (e *DamagedError) Error() string {
	return fmt.Sprintf("its checkpoint is missing or corrupt, at Redis key %s: %v", e.Key, e.Cause)
}

var (
	errAbsent   = errors.New("the key does not exist")
	errChecksum = errors.New("the checksum does not match")
)

// Load reads and checks the chain that a task's pointer names.
func (s *Store) Load(ctx context.Context, task format.Partition, p Pointer) (Loaded, error) {
	c := newChain(s.group, task, p)
	loaded := Loaded{Chain: c}
	for sequence, link := p.Last, p.Link; sequence >= p.First; sequence-- {
		body, err := s.read(ctx, c, sequence, link)
		if err != nil {
			return Loaded{}, err
		}
		h, changes, err := readHeader(body)
		if err != nil {
			return Loaded{}, &DamagedError{c.key(sequence, link.Nonce, 0), err}
		}
		if sequence == p.Last {
			loaded.Offset, loaded.Identity = h.offset, h.identity
		}
		loaded.Changes, c.nonces, link = append(loaded.Changes, changes), append(c.nonces, link.Nonce), h.parent
	}
	slices.Reverse(loaded.Changes)
	slices.Reverse(c.nonces)
	return loaded, nil
}

func (s *Store) read(ctx context.Context, c *Chain, sequence uint64, link Link) (body []byte, err error) {
	const keysPerRead = pipelineBytes / maxChunkBytes
	for first := 0; first < link.Chunks; first += keysPerRead {
		var keys []string
		for i := first; i < min(first+keysPerRead, link.Chunks); i++ {
			keys = append(keys, c.key(sequence, link.Nonce, i))
		}
		values, err := s.client.MGet(ctx, keys...).Result()
		if err != nil {
			return nil, fmt.Errorf("reading a checkpoint from Redis: %w", err)
		}
		for i, v := range values {
			text, exists := v.(string)
			if !exists {
				return nil, &DamagedError{keys[i], errAbsent}
			}
			content, err := Chunk{keys[i], []byte(text)}.content()
			if err != nil {
				return nil, &DamagedError{keys[i], err}
			}
			body = append(body, content...)
		}
	}
	return body, nil
}
