package registry

import (
	"errors"
	"maps"
	"time"

	"github.com/sessionizer/sessionizer/internal/format"
)

// entry is what the Client knows of one schema id. Client.mu guards it.
type entry struct {
	// Once the entry is resolved, it has either a schema or a rejection, and it is not fetched again.
	resolved  bool
	schema    format.Registered
	rejection error     // why the records with this id are bad
	expiresAt time.Time // when the rejection is forgotten; zero until a lookup has seen the rejection

	// Until the entry is resolved, at most one fetch is scheduled or under way.
	fetching    bool
	lastFailure error
	backoff     time.Duration // the pause before the next fetch
}

const (
	// rejectionLife is short, since a missing schema may yet be registered or restored.
	rejectionLife = time.Second

	minBackoff = 50 * time.Millisecond
	maxBackoff = 2 * time.Second
)

// Answered returns a channel that gets a value after a fetch has ended, when the pending lookups are worth repeating.
// For a nil Client, the channel is nil.
func (c *Client) Answered() <-chan struct{} {
	if c == nil {
		return nil
	}
	return c.answered
}

// Lookup implements format.Registry. If the id is not resolved, Lookup returns a *format.Pending, and starts a fetch
// unless one is under way.
func (c *Client) Lookup(id format.SchemaID) (format.Registered, error) {
	c.mu.Lock()
	defer c.mu.Unlock()

	e := c.entries[id]
	if e == nil || e.expired() {
		c.sweep()
		e = &entry{}
		c.entries[id] = e
	}

	if e.rejection != nil && e.expiresAt.IsZero() {
		e.expiresAt = time.Now().Add(rejectionLife)
	}
	if e.resolved {
		return e.schema, e.rejection
	}

	if !e.fetching {
		e.fetching = true
		time.AfterFunc(e.backoff, func() { c.resolve(id, e) })
	}
	return format.Registered{}, &format.Pending{ID: id, Failure: e.lastFailure}
}

func (e *entry) expired() bool { return !e.expiresAt.IsZero() && time.Now().After(e.expiresAt) }

// sweep deletes the expired entries whenever the entries have doubled, so that records with made-up ids cannot fill
// the memory. The caller holds mu.
func (c *Client) sweep() {
	if len(c.entries) < c.sweepAt {
		return
	}
	maps.DeleteFunc(c.entries, func(_ format.SchemaID, e *entry) bool { return e.expired() })
	c.sweepAt = 2*len(c.entries) + 64
}

// resolve fetches a schema once, records the outcome in its entry, and signals Answered.
func (c *Client) resolve(id format.SchemaID, e *entry) {
	schema, err := c.fetch(id)
	_, isUnusable := errors.AsType[unusableError](err)

	c.mu.Lock()
	if err == nil || isUnusable {
		e.resolved = true
		e.schema = schema
		e.rejection = err
	} else {
		e.lastFailure = explain(err)
		e.backoff = min(max(2*e.backoff, minBackoff), maxBackoff)
	}
	e.fetching = false
	c.mu.Unlock()

	select {
	case c.answered <- struct{}{}:
	default: // a signal is waiting already
	}
}
