package status

import (
	"context"
	"errors"
	"time"
)

const (
	questionTimeout = 20 * time.Second
	// Nothing is processed while the main loop answers, which takes microseconds unless a key holds very much. The next
	// question waits cooldownFactor times as long as the last one took, so visitors can take at most a tenth of the main
	// loop's time.
	cooldownFactor = 9
)

// questions passes lookups and listings to the main loop, one at a time.
type questions struct {
	lookups  chan *Lookup
	listings chan *Listing
	turn     chan struct{} // full while a question is answered, and during the cooldown after it
}

func newQuestions() questions {
	return questions{
		lookups:  make(chan *Lookup),
		listings: make(chan *Listing),
		turn:     make(chan struct{}, 1),
	}
}

// Lookups returns the channel from which the main loop takes lookups. It must call Done on each.
func (b *Page) Lookups() <-chan *Lookup { return b.questions.lookups }

// Listings returns the channel from which the main loop takes listings. It must call Done on each.
func (b *Page) Listings() <-chan *Listing { return b.questions.listings }

var errBusy = errors.New("the service is starting, or too busy to look a key up; try again")

// ask waits for a turn, sends a question to the main loop, and waits until done tells how long the answer took.
func ask[Q *Lookup | *Listing](
	ctx context.Context, turn chan struct{}, mainLoop chan<- Q, question Q, done <-chan time.Duration,
) error {
	ctx, cancel := context.WithTimeout(ctx, questionTimeout)
	defer cancel()

	select {
	case turn <- struct{}{}:
	case <-ctx.Done():
		return errBusy
	}

	select {
	case mainLoop <- question:
	case <-ctx.Done():
		<-turn
		return errBusy
	}

	took := <-done
	time.AfterFunc(cooldownFactor*took, func() { <-turn })
	return nil
}
