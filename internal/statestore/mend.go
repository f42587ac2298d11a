package statestore

import (
	"bytes"
	"context"
	"iter"

	"github.com/sessionizer/sessionizer/internal/statestore/redis"
)

// Journal yields the committed records that the journal still has between a pointer's offsets, oldest first. It may
// be called several times, and returns soon after yield has returned false.
type Journal func(ctx context.Context, yield func(Chunk) bool) error

// mender gives a chainReader the chunks that Redis lacks. It never holds the journal's copy of the chain: one survey
// notes which chunks there are and refills Redis, and a second reading goes forward as the chunks are asked for.
type mender struct {
	store   *Store
	chain   *Chain
	journal Journal
	refills bool

	// These are set by the survey.
	damage  *DamagedError     // that led to it
	places  map[string]int    // of each sound chunk among the journal's records
	headers map[string][]byte // of the checkpoints, by the keys of their first chunks

	// These belong to the second reading.
	next      func() (Chunk, bool)
	stop      func()
	nextPlace int
	readErr   error
}

// survey reads the journal once, if it has not done so yet. It returns the damage if the journal cannot mend that.
func (m *mender) survey(ctx context.Context, damage *DamagedError) error {
	if m.damage == nil && m.journal != nil {
		m.damage = damage
		if err := m.readAll(ctx); err != nil {
			return err
		}
	}
	if _, found := m.places[damage.Key]; !found {
		return damage
	}
	return nil
}

func (m *mender) readAll(ctx context.Context) error {
	m.places = map[string]int{}
	m.headers = map[string][]byte{}
	refill := refill{store: m.store}
	var refillErr error
	place := -1
	err := m.journal(ctx, func(chunk Chunk) bool {
		place++
		sequence, _, number, ok := m.chain.parseKey(chunk.Key)
		content, damage := chunk.content()
		if !ok || damage != nil || sequence < m.chain.pointer.First || sequence > m.chain.pointer.Last {
			return true
		}
		m.places[chunk.Key] = place
		if number == 0 {
			m.noteHeader(chunk.Key, content)
		}
		if m.refills {
			refillErr = refill.add(ctx, m.chain.entry(chunk, sequence))
		}
		return refillErr == nil
	})
	switch {
	case refillErr != nil:
		return refillErr
	case err != nil:
		return err
	}
	return refill.flush(ctx)
}

func (m *mender) noteHeader(key string, content []byte) {
	if _, changes, err := readHeader(content); err == nil {
		m.headers[key] = bytes.Clone(content[:len(content)-len(changes)])
	}
}

// start is content for the walk through the headers. It may leave out what follows a header.
func (m *mender) start(ctx context.Context, damage *DamagedError) ([]byte, error) {
	if err := m.survey(ctx, damage); err != nil {
		return nil, err
	}
	if encoded := m.headers[damage.Key]; encoded != nil {
		return encoded, nil
	}
	defer m.close() // the walk goes backwards
	return m.content(ctx, damage)
}

// content returns the content of a chunk that the survey has found. That is quick if the chunks are asked for in order.
func (m *mender) content(ctx context.Context, damage *DamagedError) ([]byte, error) {
	if m.next == nil || m.places[damage.Key] < m.nextPlace {
		m.close()
		m.next, m.stop = iter.Pull(func(yield func(Chunk) bool) { m.readErr = m.journal(ctx, yield) })
	}
	for {
		chunk, more := m.next()
		m.nextPlace++
		if !more && m.readErr != nil {
			return nil, m.readErr
		}
		if !more { // the journal has been trimmed since the survey
			return nil, damage
		}
		if chunk.Key != damage.Key {
			continue
		}
		if content, err := chunk.content(); err == nil {
			return content, nil
		}
	}
}

// close ends the second reading, if it has begun.
func (m *mender) close() {
	if m.stop != nil {
		m.stop()
	}
	m.next = nil
	m.stop = nil
	m.nextPlace = 0
}

// refill writes chunks back to Redis, a round trip at a time. Their keys have never held anything else, so that is
// safe however late it runs.
type refill struct {
	store   *Store
	entries []redis.Entry
	bytes   int
}

func (r *refill) add(ctx context.Context, entry redis.Entry) error {
	r.entries = append(r.entries, entry)
	r.bytes += len(entry.Value)
	if r.bytes < readTripBytes {
		return nil
	}
	return r.flush(ctx)
}

func (r *refill) flush(ctx context.Context) error {
	entries := r.entries
	r.entries = nil
	r.bytes = 0
	r.store.label(entries)
	return r.store.put(ctx, entries)
}
