package status

import (
	"context"
	"errors"
	"time"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/engine"
)

const (
	lookupTimeout = 20 * time.Second
	// A lookup walks over the state, while nothing is processed. So the next waits this
	// many times as long as one took, and no visitor can take over a tenth of the service's time.
	restFactor = 9
	mostFound  = 200
)

// Lookup asks the main loop what its tasks hold for a key.
type Lookup struct {
	Key   string
	found found
	took  chan time.Duration
}

type found struct {
	Key string `json:"key"`
	// Searched is how many of the Partitions that hold state are this replica's.
	Searched   int       `json:"searched"`
	Partitions int       `json:"partitions"`
	Held       []holding `json:"held"`
	More       int       `json:"more"` // that are left out
}

type holding struct {
	Topic     string  `json:"topic"`
	Partition int32   `json:"partition"`
	Stage     int     `json:"stage"`
	Status    string  `json:"status"`
	Start     Instant `json:"start"`
	End       Instant `json:"end"`
	State     string  `json:"state"` // as a Session's Result
}

// Add takes what one task holds.
func (l *Lookup) Add(p record.Partition, all []engine.Held) {
	l.found.Searched++
	for _, held := range all {
		if len(l.found.Held) == mostFound {
			l.found.More++
			continue
		}
		h := holding{Topic: p.Topic, Partition: p.Number, Stage: held.Stage, Status: held.Status, Start: Never, End: Never, State: clip(held.Object, resultBytes)}
		if held.HasWindow {
			h.Start = Instant(held.Start)
			h.End = Instant(held.End)
		}
		l.found.Held = append(l.found.Held, h)
	}
}

// Done ends a Lookup. It takes how many of the group's partitions hold state.
func (l *Lookup) Done(partitions int, took time.Duration) {
	l.found.Partitions = partitions
	l.took <- took
}

type lookups struct {
	requests chan *Lookup
	turn     chan struct{} // full while one runs, and during the rest after it
}

func newLookups() lookups { return lookups{make(chan *Lookup), make(chan struct{}, 1)} }

// Lookups is for the main loop, which must call Done on each.
func (b *Board) Lookups() <-chan *Lookup { return b.lookups.requests }

var errBusy = errors.New("the service is starting, or too busy to look a key up; try again")

func (q lookups) ask(ctx context.Context, key string) (found, error) {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	select {
	case q.turn <- struct{}{}:
	case <-ctx.Done():
		return found{}, errBusy
	}
	var took time.Duration
	defer func() { time.AfterFunc(restFactor*took, func() { <-q.turn }) }()
	l := &Lookup{Key: key, found: found{Key: key, Held: []holding{}}, took: make(chan time.Duration, 1)}
	select {
	case q.requests <- l:
		took = <-l.took
		return l.found, nil
	case <-ctx.Done():
		return found{}, errBusy
	}
}
