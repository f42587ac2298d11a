package batch

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sessionizer/sessionizer/internal/base/retry"
	"github.com/sessionizer/sessionizer/internal/data/record"
)

// Answer is one partition's part of the response to a fetch of committed records.
type Answer struct {
	Partition record.Partition
	From      int64 // the offset that was asked for
	// Batches may end with one that is cut short. NewRun takes them over, and writes to them.
	Batches []byte
	Aborted []kmsg.FetchResponseTopicPartitionAbortedTransaction
	// ResponseBytes is the size of the memory that Batches is a part of.
	ResponseBytes int
}

// Extent says how far the batches of a Run go.
type Extent struct {
	End          int64 // the offset to fetch next
	LeaderEpoch  int32 // of the last batch, or -1
	LargestBatch int   // in bytes, as it is stored
}

// maxPinned is how many times its own size a Run may keep in memory of the response that it came in.
const maxPinned = 16

// NewRun returns the whole batches of an answer, up to any that is corrupt or too large. It fails if that is the
// first. The error is then retry.Fatal, unless fetching again may help. With no batch to read, the Run is empty.
func (u *Unpacker) NewRun(answer Answer) (*Run, Extent, error) {
	run := &Run{unpacker: u, partition: answer.Partition, next: answer.From}
	extent := Extent{End: answer.From, LeaderEpoch: -1}
	aborted := newAbortedTransactions(answer.Aborted)
	maxStored := u.limits.Stored()

	size := 0
	var err error
	for b := first(answer.Batches); b != nil; b = first(answer.Batches[size:]) {
		if len(b) > maxStored {
			err = retry.Fatal(&TooLargeError{Partition: answer.Partition, Offset: extent.End, Limit: maxStored})
			break
		}
		if !b.isSound() {
			err = fmt.Errorf("the batch at offset %d does not match its checksum, or has an unknown format", extent.End)
			break
		}
		if b.end() > extent.End {
			err = aborted.hideUncommitted(b)
			if err != nil {
				err = unreadable(answer.Partition, extent.End, err)
				break
			}
			extent = Extent{End: b.end(), LeaderEpoch: b.leaderEpoch(), LargestBatch: max(extent.LargestBatch, len(b))}
		}
		run.count += max(b.count(), 0)
		size += len(b)
	}

	run.end = extent.End
	if run.Len() == 0 {
		return run, extent, err
	}
	run.batches = answer.Batches[:size]
	run.footprint = max(answer.ResponseBytes, size)
	if run.footprint > maxPinned*size {
		run.batches = bytes.Clone(run.batches)
		run.footprint = size
	}
	return run, extent, nil
}

// abortedTransactions has, by producer, the first offsets of the aborted transactions whose markers are yet to come.
type abortedTransactions map[int64][]int64

func newAbortedTransactions(listed []kmsg.FetchResponseTopicPartitionAbortedTransaction) abortedTransactions {
	if len(listed) == 0 {
		return nil
	}
	aborted := abortedTransactions{}
	for _, transaction := range listed {
		aborted[transaction.ProducerID] = append(aborted[transaction.ProducerID], transaction.FirstOffset)
	}
	for _, firstOffsets := range aborted {
		slices.Sort(firstOffsets) // brokers list them in any order
	}
	return aborted
}

// hideUncommitted takes a partition's next batch, and hides it if it is a marker or has been aborted.
func (a abortedTransactions) hideUncommitted(b stored) error {
	if b.isLegacy() || b.attribute(transactionalBit|controlBit) == 0 {
		return nil
	}
	producer := b.int64At(producerAt)
	firstOffsets := a[producer]
	isAborted := b.attribute(transactionalBit) != 0 && len(firstOffsets) > 0 && firstOffsets[0] <= b.int64At(offsetAt)
	isControl := b.attribute(controlBit) != 0

	if isAborted && isControl {
		ends, err := isAbortMarker(b)
		if err != nil {
			return err
		}
		if ends { // a broker that joins the indexes of remote and local segments may list a transaction twice
			later, _ := slices.BinarySearch(firstOffsets, b.end())
			a[producer] = firstOffsets[later:]
		}
	}
	if isAborted || isControl {
		b.hide()
	}
	return nil
}

// isAbortMarker reports whether a control batch aborts a transaction. Compaction may have emptied the batch.
func isAbortMarker(b stored) (bool, error) {
	p := newPortion(b, b.int64At(offsetAt), guessedBytes)
	defer p.recycle()
	if err := p.fill(1, b.end()); err != nil || len(p.records) == 0 {
		return false, err
	}
	key := p.records[0].Key
	return len(key) >= 4 && binary.BigEndian.Uint16(key[2:]) == uint16(kmsg.ControlRecordKeyTypeAbort), nil
}

func unreadable(partition record.Partition, offset int64, err error) error {
	return retry.Fatal(fmt.Errorf("the batch of records at offset %d of %s cannot be read: %p. "+
		"Its producer has written it wrongly, so move the group's offset past it", offset, partition, err))
}
