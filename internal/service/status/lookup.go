package status

import (
	"context"
	"time"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/engine"
)

// maxHeldReports bounds the windows, and the partitions, in the answer to one lookup.
const maxHeldReports = 200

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
	ID  KeyID  `json:"id"`
	// Searched is how many of the Partitions that may hold the key are this replica's. Elsewhere names the first of
	// the others.
	Searched   int            `json:"searched"`
	Partitions int            `json:"partitions"`
	Elsewhere  []homeReport   `json:"elsewhere"`
	Held       []heldReport   `json:"held"`
	More       int            `json:"more"`    // how many are left out of Held
	Results    []resultReport `json:"results"` // newest first
}

// homeReport is a partition that may hold a key.
type homeReport struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
}

// heldReport is one window, or the waiting rows, that a stage holds for a key.
type heldReport struct {
	Topic     string         `json:"topic"`
	Partition int32          `json:"partition"`
	Stage     int            `json:"stage"`
	Status    string         `json:"status"`
	Start     Instant        `json:"start"`
	End       Instant        `json:"end"`
	State     string         `json:"state"`   // JSON as text, as in sessionReport.Result
	Columns   []columnReport `json:"columns"` // of the State
}

func newHeldReport(partition record.Partition, held engine.KeyState) heldReport {
	r := heldReport{
		Topic:     partition.Topic,
		Partition: partition.Number,
		Stage:     held.Stage,
		Status:    held.Status,
		Start:     Never,
		End:       Never,
		State:     truncate(held.Object, maxResultBytes),
		Columns:   heldColumns(held.Object),
	}
	if held.HasWindow {
		r.Start = Instant(held.Start)
		r.End = Instant(held.End)
	}
	return r
}

// Add takes what one task holds for the key.
func (l *Lookup) Add(partition record.Partition, all []engine.KeyState) {
	l.report.Searched++
	for _, held := range all {
		if len(l.report.Held) == maxHeldReports {
			l.report.More++
			continue
		}
		l.report.Held = append(l.report.Held, newHeldReport(partition, held))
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

// lookUp returns what is held for a key, and the key's recent results.
func (b *Page) lookUp(ctx context.Context, key string) (lookupReport, error) {
	id := idOf(key)
	lookup := &Lookup{
		Key:    key,
		report: lookupReport{Key: key, ID: id, Elsewhere: []homeReport{}, Held: []heldReport{}},
		done:   make(chan time.Duration, 1),
	}
	if err := ask(ctx, b.questions.turn, b.questions.lookups, lookup, lookup.done); err != nil {
		return lookupReport{}, err
	}

	b.mu.Lock()
	defer b.mu.Unlock()
	b.follow(key, time.Now())
	lookup.report.Results = b.resultsOf(id, maxOlderResults)
	return lookup.report, nil
}
