package emit

import (
	"context"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sessionizer/sessionizer/internal/engine/exchange"
	"github.com/sessionizer/sessionizer/internal/kafka/broker"
	"github.com/sessionizer/sessionizer/internal/statestore"
)

// TaskOutput is one task's records in a transaction.
type TaskOutput struct {
	Outbox  *Outbox
	Journal []statestore.Chunk // the task's checkpoint, or a marker for it; never empty
	Pointer statestore.Pointer // to that checkpoint
}

// JournalSpan is the offsets of a TaskOutput's first and last journal records.
type JournalSpan struct{ First, Last int64 }

// minSelectiveBytes is the least for which the internal topics are worth a round trip of their own.
const minSelectiveBytes = 8 * broker.MinSampledBytes

// Send writes the tasks' outputs and each shuffle's records, and waits until every record is acknowledged.
func (p *Producer) Send(
	ctx context.Context,
	outputs []TaskOutput,
	shuffled [][]exchange.Record,
) ([]JournalSpan, error) {
	if err := p.allowLargeRecords(ctx, outputs, shuffled); err != nil {
		return nil, err
	}

	d := newDelivery(ctx, p)
	p.addShuffled(d, p.fit(shuffled))
	journals := make([]journalRecords, len(outputs))
	for i, output := range outputs {
		journals[i] = p.addJournal(d, output)
	}
	// The compressor cannot see a batch's topic, so the internal topics must go first to be treated differently.
	if d.bytes >= minSelectiveBytes && p.compressor.MaySelect() {
		if err := p.flushSelectively(ctx, d); err != nil {
			return nil, err
		}
	}

	for _, output := range outputs {
		p.addResults(d, output.Outbox)
		p.addDeadLetters(d, output.Outbox)
	}
	if err := d.flush(ctx); err != nil {
		return nil, err
	}
	clear(p.unknownSince)

	spans := make([]JournalSpan, len(outputs))
	for i, journal := range journals {
		spans[i] = JournalSpan{First: journal.first.Offset, Last: journal.last.Offset}
	}
	d.release()
	return spans, nil
}

// flushSelectively sends what has been added, and compresses only the batches for which that pays.
func (p *Producer) flushSelectively(ctx context.Context, d *delivery) error {
	p.compressor.SetSelective(true)
	defer p.compressor.SetSelective(false)
	return d.flush(ctx)
}

func (p *Producer) addShuffled(d *delivery, shuffled [][]exchange.Record) {
	for i, records := range shuffled {
		for _, packed := range records {
			r := d.newRecord(p.options.ShuffleTopics[i], nil, packed.Value)
			r.Partition = packed.Partition
			d.add(r)
		}
	}
}

// journalRecords are the first and the last record of a checkpoint.
type journalRecords struct{ first, last *kgo.Record }

func (p *Producer) addJournal(d *delivery, output TaskOutput) (journal journalRecords) {
	for i, chunk := range output.Journal {
		r := d.newRecord(p.options.JournalTopic, []byte(chunk.Key), chunk.Value)
		r.Partition = output.Pointer.JournalPartition
		if i == 0 {
			journal.first = r
		}
		if i == len(output.Journal)-1 {
			r.Headers = []kgo.RecordHeader{{Key: statestore.PointerHeader, Value: []byte(output.Pointer.String())}}
			journal.last = r
		}
		d.add(r)
	}
	return journal
}

func (p *Producer) addResults(d *delivery, outbox *Outbox) {
	topic := p.options.OutputTopic
	if topic == "" {
		return
	}
	for key, value := range outbox.Results() {
		r := d.newRecord(topic, key, value)
		r.Headers = p.resultHeaders
		d.add(r)
	}
}

func (p *Producer) addDeadLetters(d *delivery, outbox *Outbox) {
	topic := p.options.DeadLetterTopic
	for _, whole := range outbox.letters {
		letter, cut := whole.within(p.MaxRecordBytes(topic))
		if cut {
			p.options.Warnings.Warn("a dead letter was cut to fit the max.message.bytes of its topic",
				"topic", topic, "bytes", recordBytes(&whole.Record))
		}
		r := d.newRecord(topic, letter.Key, letter.Value)
		r.Headers = letter.Headers
		d.add(r)
	}
}
