package statestore

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/sessionizer/sessionizer/internal/data/record"
)

// PointerHeader is on each checkpoint's last journal record. It holds the Pointer, but for
// the offsets of the records beside it, so that the chain can be found without its offset.
const PointerHeader = "sessionizer.pointer"

// TaskOf returns whose chunk a key names.
func TaskOf(key string) (task record.Partition, ok bool) {
	_, rest, _ := strings.Cut(key, ":{")
	topic, rest, _ := strings.Cut(rest, "/")
	digits, _, _ := strings.Cut(rest, "}")
	number, err := strconv.ParseInt(digits, 10, 32)
	return record.Partition{Topic: topic, Number: int32(number)}, err == nil
}

// Journaled notes the offsets of the latest checkpoint's first and last journal
// records, which completes its pointer.
func (c *Chain) Journaled(first, last int64) {
	p := &c.pointer
	p.JournalLast = last
	switch p.Last {
	case p.First:
		p.JournalFirst = first
	case c.baseFirst:
		c.baseJournal = first
	}
}

// JournalHolds tells a loaded chain which offsets its journal partition has, and whether
// it is to hold the chunks. If it lacks some that it should have, a base is due.
func (c *Chain) JournalHolds(start, end int64, mirroring bool) {
	p := &c.pointer
	if start > p.JournalFirst || end <= p.JournalLast { // it was emptied, or created again
		p.JournalFirst = start
		p.Unmirrored = true
	}
	c.rebase = mirroring && p.Unmirrored
}

// Marker returns a chunk with no content, which stands for the latest
// checkpoint in a journal that does not mirror it.
func (c *Chain) Marker() Chunk {
	key := fmt.Sprintf("%s%d:%08x", c.prefix, c.pointer.Last, c.pointer.Nonce)
	return Chunk{key, appendChunk(nil, key, nil)}
}
