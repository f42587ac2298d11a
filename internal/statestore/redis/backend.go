package redis

import "context"

// Backend is what a statestore.Store needs of Redis. The keys of one call are one task's, except in Put.
type Backend interface {
	// Put lists each chunk in its index, and stores it.
	Put(ctx context.Context, entries []Entry) error
	// Get gives nil for a key that does not exist.
	Get(ctx context.Context, keys []string) ([][]byte, error)
	// Count returns how many of the keys exist.
	Count(ctx context.Context, keys []string) (int, error)
	// Listed returns an index's keys, up to and including a sequence number.
	Listed(ctx context.Context, index string, upTo uint64) ([]string, error)
	// Delete deletes chunks, and then takes them out of their index.
	Delete(ctx context.Context, index string, keys []string) error
}

// Entry is a chunk, with its place in an index.
type Entry struct {
	Key      string
	Value    []byte
	Index    string
	Sequence uint64
}
