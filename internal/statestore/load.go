package statestore

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/sql/plan"
	"github.com/sessionizer/sessionizer/internal/statestore/redis"
)

// Loaded is a committed chain.
type Loaded struct {
	Chain *Chain
	// Of each checkpoint, oldest first:
	Changes      [][]byte
	Fingerprints []plan.Identity
	// Of the last:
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
func (s *Store) Load(ctx context.Context, task record.Partition, p Pointer) (Loaded, error) {
	return s.LoadBackup(ctx, task, p, nil)
}

// Identity returns that of a chain's last checkpoint, if its first chunk is at hand.
func (s *Store) Identity(ctx context.Context, task record.Partition, p Pointer, backup Backup) (identity Identity, found bool) {
	body, err := read([]string{newChain(s.group, task, p).key(p.Last, p.Nonce, 0)}, s.getter(ctx, backup))
	if err != nil {
		return identity, false
	}
	h, _, err := readHeader(body)
	return h.identity, err == nil
}

// Backup is chunks that were read from the journal, by key.
type Backup map[string][]byte

// LoadBackup is Load from a Backup. Redis gives only the chunks that it lacks.
func (s *Store) LoadBackup(ctx context.Context, task record.Partition, p Pointer, backup Backup) (Loaded, error) {
	return load(newChain(s.group, task, p), s.getter(ctx, backup))
}

// Refill stores the chunks of a Backup that are on a chain. They are what those keys
// always held, so this is safe however late it runs.
func (s *Store) Refill(ctx context.Context, c *Chain, backup Backup) error {
	var entries []redis.Entry
	for i, link := range c.links {
		sequence := c.pointer.First + uint64(i)
		for _, key := range c.keys(sequence, link) {
			if value := backup[key]; value != nil {
				entries = append(entries, redis.Entry{Key: key, Value: value, Index: c.indexKey(), Sequence: sequence})
			}
		}
	}
	return s.put(ctx, entries)
}

type getter func(keys []string) ([][]byte, error)

func (s *Store) getter(ctx context.Context, backup Backup) getter {
	return func(keys []string) (values [][]byte, err error) {
		values = make([][]byte, len(keys))
		if slices.ContainsFunc(keys, func(key string) bool { return backup[key] == nil }) {
			values, err = s.backend.Get(ctx, keys)
		}
		for i := 0; err == nil && i < len(keys); i++ {
			if mirrored := backup[keys[i]]; mirrored != nil {
				values[i] = mirrored
			}
		}
		return values, err
	}
}

func load(c *Chain, get getter) (Loaded, error) {
	loaded := Loaded{Chain: c}
	for sequence, link := c.pointer.Last, c.pointer.Link; sequence >= c.pointer.First; sequence-- {
		body, err := read(c.keys(sequence, link), get)
		if err != nil {
			return Loaded{}, err
		}
		h, changes, err := readHeader(body)
		if err != nil {
			return Loaded{}, &DamagedError{c.key(sequence, link.Nonce, 0), err}
		}
		if sequence == c.pointer.Last {
			loaded.Offset = h.offset
			loaded.Identity = h.identity
		}
		loaded.Changes = append(loaded.Changes, changes)
		loaded.Fingerprints = append(loaded.Fingerprints, h.identity.Fingerprint)
		c.links = append(c.links, link)
		link = h.parent
	}
	slices.Reverse(loaded.Changes)
	slices.Reverse(loaded.Fingerprints)
	slices.Reverse(c.links)
	return loaded, nil
}

func read(keys []string, get getter) (body []byte, err error) {
	if len(keys) > 1 {
		body = make([]byte, 0, len(keys)*maxChunkBytes)
	}
	for some := range slices.Chunk(keys, tripBytes/maxChunkBytes) {
		values, err := get(some)
		if err != nil {
			return nil, fmt.Errorf("reading a checkpoint from Redis: %w", err)
		}
		for i, value := range values {
			if value == nil {
				return nil, &DamagedError{some[i], errAbsent}
			}
			content, err := Chunk{some[i], value}.content()
			if err != nil {
				return nil, &DamagedError{some[i], err}
			}
			body = append(body, content...)
		}
	}
	return body, nil
}
