package emit

import (
	"context"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sessionizer/sessionizer/internal/kafka/broker"
)

// delivery hands the records of one Send to the client, and waits for the client's answers.
type delivery struct {
	producer    *Producer
	uncancelled context.Context // so that the client need not watch a context for each record
	time        time.Time       // of every record
	promise     func(*kgo.Record, error)

	slabs []*recordSlab
	free  []kgo.Record // the rest of the last slab
	bytes int          // in the values so far

	// The client calls promises one at a time, and only those calls change failure.
	pending sync.WaitGroup
	failure error
}

// recordSlab holds records, so that none is a heap object of its own. The records of a slab in the pool are zero.
type recordSlab [256]kgo.Record

var slabPool = sync.Pool{New: func() any { return new(recordSlab) }}

func newDelivery(ctx context.Context, p *Producer) *delivery {
	d := &delivery{producer: p, uncancelled: context.WithoutCancel(ctx), time: time.Now().Truncate(time.Millisecond)}
	d.promise = d.noteAnswer
	return d
}

// newRecord returns a record for add, which is valid until release.
func (d *delivery) newRecord(topic string, key, value []byte) *kgo.Record {
	if len(d.free) == 0 {
		slab := slabPool.Get().(*recordSlab)
		d.slabs = append(d.slabs, slab)
		d.free = slab[:]
	}
	r := &d.free[0]
	d.free = d.free[1:]

	r.Topic = topic
	r.Key = key
	r.Value = value
	r.Timestamp = d.time
	return r
}

// add buffers a record in the client until the next flush.
func (d *delivery) add(r *kgo.Record) {
	d.bytes += len(r.Value)
	d.pending.Add(1)
	d.producer.client.Produce(d.uncancelled, r, d.promise)
}

func (d *delivery) noteAnswer(r *kgo.Record, err error) {
	if err != nil && d.failure == nil {
		d.failure = d.producer.sendError(r, err)
	}
	d.pending.Done()
}

// flush sends the records that have been added, and waits until each is acknowledged or has failed.
func (d *delivery) flush(ctx context.Context) error {
	if err := d.producer.client.Flush(ctx); err != nil {
		return broker.Failed("writing to Kafka", err)
	}
	d.pending.Wait()
	return d.failure
}

// release gives the records back. Call it only after a flush that has succeeded, or the client may still use them.
func (d *delivery) release() {
	for _, slab := range d.slabs {
		clear(slab[:])
		slabPool.Put(slab)
	}
}
