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
	// Nothing is processed during a lookup, which takes microseconds unless its key holds very much. The next lookup
	// waits cooldownFactor times as long as the last one took, so visitors can take at most a tenth of the main
	// loop's time.
	cooldownFactor = 9
	// maxHeldReports bounds the windows, and the partitions, in the answer to one lookup.
	maxHeldReports = 200
)

// Lookup asks the main loop what its tasks hold for a key. The main loop calls Add or AddElsewhere
// for each partition that may hold the key, and then Done.
type Lookup struct {
	Key    string
	report lookupReport
	done   chan time.Duration // receives how long the lookup took
}

// lookupReport is the body of /status/key.
type lookupReport struct {
	Key string `json:"key"`
	// Searched is how many of the Partitions that may hold the key are this replica's. Elsewhere names the first of
	// the others.
	Searched   int          `json:"searched"`
	Partitions int          `json:"partitions"`
	Elsewhere  []homeReport `json:"elsewhere"`
	Held       []heldReport `json:"held"`
	More       int          `json:"more"` // how many are left out of KeyState
}

// homeReport is a partition that may hold a key.
type homeReport struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
}

// heldReport is one window, or the waiting rows, that a stage holds for a key.
type heldReport struct {
	Topic     string  `json:"topic"`
	Partition int32   `json:"partition"`
	Stage     int     `json:"stage"`
	Status    string  `json:"status"`
	Start     Instant `json:"start"`
	End       Instant `json:"end"`
	State     string  `json:"state"` // JSON as text, as in sessionReport.Result
}

// Add takes what one task holds for the key.
func (l *Lookup) Add(partition record.Partition, all []engine.KeyState) {
	l.report.Searched++
	for _, held := range all {
		if len(l.report.Held) == maxHeldReports {
			l.report.More++
			continue
		}

		r := heldReport{
			Topic:     partition.Topic,
			Partition: partition.Number,
			Stage:     held.Stage,
			Status:    held.Status,
			Start:     Never,
			End:       Never,
			State:     truncate(held.Object, maxResultBytes),
		}
		if held.HasWindow {
			r.Start = Instant(held.Start)
			r.End = Instant(held.End)
		}
		l.report.Held = append(l.report.Held, r)
	}
}

// AddElsewhere takes a partition that may hold the key, and whose task does not run in this replica.
func (l *Lookup) AddElsewhere(partition record.Partition) {
	if len(l.report.Elsewhere) < maxHeldReports {
		l.report.Elsewhere = append(l.report.Elsewhere, homeReport{Topic: partition.Topic, Partition: partition.Number})
	}
}

// Done ends a Lookup. It takes how many of the group's partitions may hold the key, and how long the lookup took.
func (l *Lookup) Done(partitions int, took time.Duration) {
	l.report.Partitions = partitions
	l.done <- took
}

// Lookups returns the channel from which the main loop takes lookups. It must call Done on each.
func (b *Page) Lookups() <-chan *Lookup { return b.lookups.requests }

// lookupQueue passes lookups to the main loop, one at a time.
type lookupQueue struct {
	requests chan *Lookup
	busy     chan struct{} // full while a lookup runs, and during the cooldown after it
}

func newLookupQueue() lookupQueue {
	return lookupQueue{
		requests: make(chan *Lookup),
		busy:     make(chan struct{}, 1),
	}
}

var errBusy = errors.New("the service is starting, or too busy to look a key up; try again")

func (q lookupQueue) lookUp(ctx context.Context, key string) (lookupReport, error) {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()

	select {
	case q.busy <- struct{}{}:
	case <-ctx.Done():
		return lookupReport{}, errBusy
	}

	lookup := &Lookup{
		Key:    key,
		report: lookupReport{Key: key, Elsewhere: []homeReport{}, Held: []heldReport{}},
		done:   make(chan time.Duration, 1),
	}
	select {
	case q.requests <- lookup:
	case <-ctx.Done():
		<-q.busy
		return lookupReport{}, errBusy
	}

	took := <-lookup.done
	time.AfterFunc(cooldownFactor*took, func() { <-q.busy })
	return lookup.report, nil
}
