package statestore

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/task"
)

// A base starts when the deltas outweigh the last one, or are this many. Below
// minDeltaBytes they are not worth a base and a trim.
const (
	maxDeltas     = 1000
	minDeltaBytes = 16 << 10
)

// Source is state that can be checkpointed. engine.State documents the methods.
type Source interface {
	BeginBase()
	SweepBase(bytes int) (complete bool)
	AppendChanges(dst []byte) []byte
}

// Chain is one task's checkpoints, as their writer knows them. For each barrier
// call Freeze, Store.Write, Journaled and, after the commit, Store.Trim. If the
// barrier fails, discard the Chain and load the committed one.
type Chain struct {
	prefix  string
	pointer Pointer
	links   []Link // of First to Last

	// The base in progress, if baseFirst is not 0:
	baseFirst   uint64
	baseBytes   int64
	baseJournal int64
	// rebase asks for a base that starts with the next checkpoint, since a store lacks an earlier one.
	rebase bool

	trimmed bool     // nothing before First is left
	dropped []string // the keys that have left the chain since the last trim
	stored  []byte
	chunks  []Chunk // of Last
}

// NewChain starts a lineage for a task that has no state.
func NewChain(group string, task record.Partition, journalPartition int32) *Chain {
	return newChain(group, task, Pointer{Lineage: rand.Uint32(), First: 1, JournalPartition: journalPartition})
}

// newChain makes the task the hash tag, which keeps its keys on one cluster node.
func newChain(group string, task record.Partition, p Pointer) *Chain {
	return &Chain{prefix: fmt.Sprintf("%s%s}:%08x:", KeyPrefix(group), task, p.Lineage), pointer: p}
}

func (c *Chain) key(sequence uint64, nonce uint32, chunk int) string {
	return fmt.Sprintf("%s%d:%08x:%d", c.prefix, sequence, nonce, chunk)
}

func (c *Chain) keys(sequence uint64, link Link) (keys []string) {
	for chunk := range link.Chunks {
		keys = append(keys, c.key(sequence, link.Nonce, chunk))
	}
	return keys
}

// Keys returns those of all the chain's chunks.
func (c *Chain) Keys() []string { return c.keysOfFirst(len(c.links)) }

func (c *Chain) keysOfFirst(checkpoints int) (keys []string) {
	for i, link := range c.links[:checkpoints] {
		keys = append(keys, c.keys(c.pointer.First+uint64(i), link)...)
	}
	return keys
}

// indexKey names the sorted set of the lineage's chunks, by sequence number. It
// lets Trim find those of other writers without scanning the database.
func (c *Chain) indexKey() string { return c.prefix + "index" }

// Pointer returns the pointer to the latest checkpoint.
func (c *Chain) Pointer() Pointer { return c.pointer }

// Chunks returns the latest checkpoint. They are valid until the next Freeze.
func (c *Chain) Chunks() []Chunk { return c.chunks }

// InBase reports whether a base is due or in progress, and so wants another checkpoint.
func (c *Chain) InBase() bool { return c.baseFirst != 0 || c.rebase }

// Rebase asks for a new base, after which the chain needs none of its present checkpoints.
func (c *Chain) Rebase() { c.rebase = true }

// Cut says where in its partition a checkpoint is taken.
type Cut struct {
	Offset     int64 // the next to read
	Status     task.Status
	Identity   Identity
	PipelineID PipelineID
	Memory     int64
	// BaseSlice is about how many bytes of a base the checkpoint may carry.
	BaseSlice int
	Mirrored  bool // whether the journal will hold its chunks
}

// bodies hold a checkpoint until it is cut into chunks.
var bodies = sync.Pool{New: func() any { return new([]byte) }}

// Freeze takes the source's changes as the next checkpoint.
func (c *Chain) Freeze(source Source, cut Cut) {
	p := &c.pointer
	p.Last++
	if c.baseFirst == 0 && (c.rebase || p.DeltaBytes > max(p.BaseBytes, minDeltaBytes) || len(c.links) >= maxDeltas) {
		source.BeginBase()
		c.baseFirst = p.Last
		c.baseBytes = 0
		c.rebase = false
	}
	baseComplete := c.baseFirst != 0 && source.SweepBase(cut.BaseSlice)

	scratch := bodies.Get().(*[]byte)
	defer bodies.Put(scratch)
	h := header{parent: p.Link, offset: cut.Offset, identity: cut.Identity}
	body := source.AppendChanges(h.append((*scratch)[:0]))
	*scratch = body
	p.Link = c.split(body)
	p.Status = cut.Status
	p.PipelineID = cut.PipelineID
	p.Memory = cut.Memory
	c.links = append(c.links, p.Link)
	p.Unmirrored = !cut.Mirrored || p.Unmirrored && !baseComplete

	p.DeltaBytes += int64(len(body))
	c.baseBytes += int64(len(body))
	if baseComplete {
		before := int(c.baseFirst - p.First)
		c.dropped = append(c.dropped, c.keysOfFirst(before)...)
		c.links = slices.Delete(c.links, 0, before)
		p.First = c.baseFirst
		p.JournalFirst = c.baseJournal
		p.BaseBytes = c.baseBytes
		p.DeltaBytes = 0
		c.baseFirst = 0
		c.trimmed = false
	}
}

// split cuts body into chunks.
func (c *Chain) split(body []byte) Link {
	const room = maxChunkBytes - chunkHead
	const top = 1 << 31 // so that a checkpoint's size does not depend on chance
	link := Link{Nonce: top | rand.Uint32(), Chunks: (len(body) + room - 1) / room}
	if cap(c.stored) > 4*len(body)+maxChunkBytes { // a task does not keep room for its busiest barrier
		c.stored = nil
	}
	c.stored = slices.Grow(c.stored[:0], len(body)+link.Chunks*chunkHead)
	c.chunks = c.chunks[:0]
	for content := range slices.Chunk(body, room) {
		key := c.key(c.pointer.Last, link.Nonce, len(c.chunks))
		start := len(c.stored)
		c.stored = appendChunk(c.stored, key, content)
		c.chunks = append(c.chunks, Chunk{key, c.stored[start:]})
	}
	return link
}

// NeedsTrim reports whether the stores may hold what the chain no longer needs.
func (c *Chain) NeedsTrim() bool { return !c.trimmed }

// Trimmed notes that both stores have been trimmed to the pointer.
func (c *Chain) Trimmed() {
	c.trimmed = true
	c.dropped = nil
}

// holds reports whether a key of the lineage is of a checkpoint on the chain.
func (c *Chain) holds(key string) bool {
	var sequence uint64
	var nonce uint32
	_, err := fmt.Sscanf(key[min(len(c.prefix), len(key)):], "%d:%x:", &sequence, &nonce)
	at := sequence - c.pointer.First
	return err == nil && at < uint64(len(c.links)) && c.links[at].Nonce == nonce
}
