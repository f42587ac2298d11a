package statestore

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/sessionizer/sessionizer/internal/data/record"
)

// PointerHeader names a header on each checkpoint's last journal record. The header holds the Pointer, without
// the offsets of the records beside it, so that the chain can be found once its committed offset is gone.
const PointerHeader = "sessionizer.pointer"

// TaskOf returns the task whose chunk a key names.
func TaskOf(key string) (task record.Partition, ok bool) {
	_, rest, _ := strings.Cut(key, ":{")
	topic, rest, _ := strings.Cut(rest, "/")
	digits, _, _ := strings.Cut(rest, "}")
	number, err := strconv.ParseInt(digits, 10, 32)
	return record.Partition{Topic: topic, Number: int32(number)}, err == nil
}

// Journaled notes the offsets of the latest checkpoint's first and last journal records, which completes the
// checkpoint's pointer.
func (c *Chain) Journaled(first, last int64) {
	p := &c.pointer
	p.JournalLast = last
	switch p.Last {
	case p.First:
		p.JournalFirst = first
	case c.base.first:
		c.base.journalFirst = first
	}
}

// SetJournalRange tells a loaded chain that its journal partition has the offsets [start, end), and whether the
// journal is to mirror the chunks. If it is, and lacks some of them, a base is due.
func (c *Chain) SetJournalRange(start, end int64, mirroring bool) {
	p := &c.pointer
	if start > p.JournalFirst || end <= p.JournalLast { // the journal was emptied, or created again
		p.JournalFirst = start
		p.Unmirrored = true
	}
	if mirroring && p.Unmirrored {
		c.Rebase()
	}
}

// Marker returns a chunk with no content, which stands for the latest checkpoint in a journal that does not
// mirror the chunks.
func (c *Chain) Marker() Chunk {
	key := fmt.Sprintf("%s%d:%08x", c.prefix, c.pointer.Last, c.pointer.Nonce)
	return Chunk{Key: key, Value: appendChunk(nil, key, nil)}
}
