package operatortest

import (
	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/groupkey"
	"github.com/sessionizer/sessionizer/internal/operator"
)

// queuedEvent is an event that the operator has yet to deal with.
type queuedEvent struct {
	step
	watermark int64 // before the event
}

// newBatch returns a batch of events, after which the watermark is as given.
func newBatch(config Config, events []queuedEvent, watermark int64) (*operator.Events, *gate) {
	columns := column.New(config.Spec.KeyParts + config.Spec.Values)
	g := &gate{events: events, accepted: make([]bool, len(events))}
	in := &operator.Events{
		Keys:   &groupkey.Batch{NullIsGroup: true},
		Values: columns[config.Spec.KeyParts:],
		Gate:   g,
	}

	for row, event := range events {
		in.Rows = append(in.Rows, uint32(row))
		in.Times = append(in.Times, event.time)
		in.Positions = append(in.Positions, event.position)
		in.Watermarks = append(in.Watermarks, event.watermark)
		for i, v := range event.row {
			columns[i].Append(v)
		}
	}
	in.Watermarks = append(in.Watermarks, watermark)

	var keyParts []*column.Column
	for i := range config.Spec.KeyParts {
		keyParts = append(keyParts, &columns[i])
	}
	in.Keys.Load(keyParts, len(events))
	return in, g
}

// gate refuses a script's duplicates, and remembers which rows the operator accepted.
type gate struct {
	events   []queuedEvent
	accepted []bool // by row
}

func (g *gate) Admits(row uint32, _ *operator.Clock) bool {
	return g.events[row].command != duplicateCommand
}

func (g *gate) IsErased(uint32, int64) bool { return false }

func (g *gate) Accepted(row uint32, _ int64) { g.accepted[row] = true }
