package registry

import (
	"errors"
	"maps"
	"time"

	"github.com/sessionizer/sessionizer/internal/format"
)

// entry is what is known of one id.
type entry struct {
	settled bool
	found   format.Registered
	refused error     // why its records are bad
	expires time.Time // that verdict, once it has been used

	asking  bool
	failure error // of the last try
	pause   time.Duration
}

const (
	// A verdict against an id holds this long, since the schema may yet be registered, or restored.
	refusalLife              = time.Second
	firstPause, longestPause = 50 * time.Millisecond, 2 * time.Second
)

// Answered gets a value after a try has ended. Then the lookups that were pending are worth repeating.
func (c *Client) Answered() <-chan struct{} {
	if c == nil {
		return nil
	}
	return c.answered
}

// Lookup implements format.Registry. A call that finds no answer and no try under way starts one.
func (c *Client) Lookup(id format.SchemaID) (format.Registered, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	e := c.entries[id]
	if e == nil || e.expired() {
		c.sweep()
		e = &entry{}
		c.entries[id] = e
	}
	if e.refused != nil && e.expires.IsZero() {
		e.expires = time.Now().Add(refusalLife)
	}
	if e.settled {
		return e.found, e.refused
	}
	if !e.asking {
		e.asking = true
		time.AfterFunc(e.pause, func() { c.try(id, e) })
	}
	return format.Registered{}, &format.Pending{ID: id, Failure: e.failure}
}

func (e *entry) expired() bool { return !e.expires.IsZero() && time.Now().After(e.expires) }

// sweep keeps records with made-up ids from filling memory.
func (c *Client) sweep() {
	if len(c.entries) >= c.sweepAt {
		maps.DeleteFunc(c.entries, func(_ format.SchemaID, e *entry) bool { return e.expired() })
		c.sweepAt = 2*len(c.entries) + 64
	}
}

func (c *Client) try(id format.SchemaID, e *entry) {
	found, err := c.fetch(id)
	c.mu.Lock()
	if _, unusable := errors.AsType[unusable](err); unusable || err == nil {
		e.settled = true
		e.found = found
		e.refused = err
	} else {
		e.failure = explain(err)
		e.pause = min(max(2*e.pause, firstPause), longestPause)
	}
	e.asking = false
	c.mu.Unlock()
	select {
	case c.answered <- struct{}{}:
	default:
	}
}
