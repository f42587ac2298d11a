package emit

import (
	"context"
	"slices"

	"github.com/sessionizer/sessionizer/internal/engine/exchange"
	"github.com/sessionizer/sessionizer/internal/statestore"
)

// A broker never gives a consumer a batch that is larger than ten seconds of its consumer_byte_rate. So the batches
// that the service must read again are kept to internalBatchBytes, whatever their topics take.
const (
	internalRecordBytes = 1 << 20
	internalBatchBytes  = internalRecordBytes + 8<<10
)

// JournalBatchBytes holds a chunk, with its key and its pointer. A journal must take that much, and may hide or lower
// its limit, so no batch for the journal is larger.
const JournalBatchBytes = statestore.MaxChunkBytes + 8<<10

// fetchableBatchBytes returns the size of the largest batch that the client may make for a topic.
func (p *Producer) fetchableBatchBytes(topic string) int32 {
	switch {
	case topic == p.options.JournalTopic:
		return min(p.batchBytes(topic), JournalBatchBytes)
	case slices.Contains(p.options.ShuffleTopics, topic) && !p.hasLargeRows:
		return min(p.batchBytes(topic), internalBatchBytes)
	case topic == p.options.DeadLetterTopic && !p.hasLargeLetters: // which would make every request large
		return min(p.batchBytes(topic), internalBatchBytes)
	}
	return p.batchBytes(topic)
}

// usualRequestBytes bounds a request before compression. The client builds each request in one buffer, which it
// grows bit by bit whenever the garbage collector has taken the last one.
const usualRequestBytes = 2 * internalBatchBytes

// requestBytes returns the size of the largest request that the client may make. Any batch fits in that.
func (p *Producer) requestBytes() int32 {
	const requestOverhead = 128 << 10 // the client's id and the transactional id may have 32 KiB each
	limit := int32(usualRequestBytes)
	for topic := range p.options.BatchBytes {
		limit = max(limit, p.fetchableBatchBytes(topic)+requestOverhead)
	}
	return limit
}

// allowLargeRecords begins the transaction again, with a client that makes larger batches, if a record of a shuffle or
// a dead letter needs one. Nothing may have been sent in the transaction.
func (p *Producer) allowLargeRecords(ctx context.Context, outputs []TaskOutput, shuffled [][]exchange.Record) error {
	needsRows := !p.hasLargeRows && slices.ContainsFunc(shuffled, hasLargeRow)
	needsLetters := !p.hasLargeLetters && slices.ContainsFunc(outputs, hasLargeLetter)
	if !needsRows && !needsLetters {
		return nil
	}
	p.Close()
	p.hasLargeRows = p.hasLargeRows || needsRows
	p.hasLargeLetters = p.hasLargeLetters || needsLetters
	return p.begin(ctx)
}

func hasLargeRow(records []exchange.Record) bool {
	return slices.ContainsFunc(records, func(r exchange.Record) bool { return len(r.Value) > internalRecordBytes })
}

func hasLargeLetter(output TaskOutput) bool {
	isLarge := func(letter deadLetter) bool { return recordBytes(&letter.Record) > internalRecordBytes }
	return slices.ContainsFunc(output.Outbox.letters, isLarge)
}
