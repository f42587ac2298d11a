package preview

import (
	"fmt"
	"time"

	"github.com/sessionizer/sessionizer/internal/consume"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/engine"
	"github.com/sessionizer/sessionizer/internal/engine/exchange"
)

// clock is a partition's time.
type clock interface {
	Time() exchange.Time
	Raise(exchange.Time)
}

// partition is one of the input, with the stages before the first shuffle.
type partition struct {
	record.Partition
	topicID [16]byte
	state   *engine.State    // nil if there is no such stage
	sender  *exchange.Sender // nil if there is no shuffle
	clock   clock            // the state, or else the sender
	lead    exchange.Lead

	queue    consume.Queue
	idleness consume.Idleness
	arrived  time.Time // when records last came
	limit    int64     // the offset at which --until-end stops it
	end      int64     // when the broker last said

	reading bool // the reader has it
	blocked bool // but does not fetch it, since the queue is full
	paused  bool // it waits for a slower one
	waiting bool // for the schema registry
	idle    bool // it does not hold time back
}

func (p *partition) hasWork() bool {
	return !p.paused && !p.waiting && !p.queue.Empty() || p.state != nil && p.state.Backlog()
}

func (p *partition) allRead() bool { return p.queue.Position() >= p.limit }

func (p *partition) atEnd() bool { return p.queue.Position() >= p.end }

func (p *partition) unread() bool { return !p.queue.Empty() || !p.atEnd() && !p.allRead() }

func (p *partition) recreated() error {
	return fmt.Errorf("topic %s has been deleted and created again; start again", p.Topic)
}

// regulate has the reader fetch the partition while there is more to read, and room for it.
func (p *partition) regulate(reader *consume.Reader) {
	reading := !p.allRead()
	if blocked := reading && (p.paused || p.waiting) && p.queue.Full(); blocked != p.blocked {
		p.blocked = blocked
		reader.Pause(p.Partition, blocked)
	}
	switch {
	case reading == p.reading:
	case reading:
		reader.Add(p.Partition, p.queue.Position())
	default:
		reader.Remove(p.Partition)
	}
	p.reading = reading
}
