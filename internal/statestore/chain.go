package statestore

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/statestore/redis"
	"github.com/sessionizer/sessionizer/internal/task"
)

// A base starts when the deltas outweigh the last base. Deltas of less than minDeltaBytes in all are not worth a base
// and a trim.
const minDeltaBytes = 16 << 10

// A base also starts when the chain is long, since each checkpoint slows a restore. A large state gets a longer chain,
// so that its bases add about baseBytesPerLink to each small checkpoint.
const (
	minLongChain     = 1000
	maxLongChain     = 4000
	baseBytesPerLink = 4 << 10
)

// Chain is one task's checkpoints, as their writer knows them.
//
// For each barrier call Freeze, Store.Write, Journaled and, after the commit, Store.Trim and DropChunks.
// If the barrier fails, discard the Chain and load the committed chain.
type Chain struct {
	prefix  string // of every key of the lineage
	pointer Pointer
	links   []Link // links[i] names the checkpoint pointer.First + i

	base pendingBase
	// baseRequested makes a base start with the next checkpoint, whatever the sizes are.
	baseRequested bool

	trimmed bool     // the stores hold nothing from before pointer.First
	dropped []string // the keys that have left the chain since the last trim

	chunks   []Chunk        // of the checkpoint pointer.Last
	borrowed []*chunkBuffer // hold the values of those chunks, except for a short value
}

// pendingBase is a base in progress. A base is spread over several checkpoints, so that no barrier is long.
type pendingBase struct {
	first        uint64 // the sequence number of its first checkpoint, or 0 if no base is in progress
	bytes        int64  // of its checkpoints so far
	journalFirst int64  // the offset of its first journal record
	peakMemory   int64  // as in Pointer
}

func (b pendingBase) inProgress() bool { return b.first != 0 }

// NewChain starts a lineage for a task that has no state.
func NewChain(group string, task record.Partition, journalPartition int32) *Chain {
	return newChain(group, task, Pointer{
		Lineage:          rand.Uint32(),
		First:            1,
		JournalPartition: journalPartition,
		PeakMemory:       1,
	})
}

// newChain makes the task the hash tag of the keys, which keeps them on one node of a Redis cluster.
func newChain(group string, task record.Partition, pointer Pointer) *Chain {
	prefix := fmt.Sprintf("%s%s}:%08x:", KeyPrefix(group), task, pointer.Lineage)
	return &Chain{prefix: prefix, pointer: pointer}
}

func (c *Chain) chunkKey(sequence uint64, nonce uint32, chunk int) string {
	return fmt.Sprintf("%s%d:%08x:%d", c.prefix, sequence, nonce, chunk)
}

func (c *Chain) checkpointKeys(sequence uint64, link Link) []string {
	var keys []string
	for chunk := range link.Chunks {
		keys = append(keys, c.chunkKey(sequence, link.Nonce, chunk))
	}
	return keys
}

// Keys returns the keys of all the chain's chunks.
func (c *Chain) Keys() []string { return c.keysOfOldest(len(c.links)) }

func (c *Chain) keysOfOldest(checkpoints int) []string {
	var keys []string
	for i, link := range c.links[:checkpoints] {
		keys = append(keys, c.checkpointKeys(c.pointer.First+uint64(i), link)...)
	}
	return keys
}

// indexKey names the sorted set of the lineage's chunks, by sequence number. The index lets Trim find the
// chunks of other writers without scanning the database.
func (c *Chain) indexKey() string { return c.prefix + "index" }

// entry returns what Redis is to store for a chunk of the checkpoint with the sequence number.
func (c *Chain) entry(chunk Chunk, sequence uint64) redis.Entry {
	return redis.Entry{
		Key:      chunk.Key,
		Value:    chunk.Value,
		Index:    c.indexKey(),
		Sequence: sequence,
	}
}

// parseKey undoes chunkKey. It reports false for any key that is not of a chunk of the lineage.
func (c *Chain) parseKey(key string) (sequence uint64, nonce uint32, chunk int, ok bool) {
	rest, isOwn := strings.CutPrefix(key, c.prefix)
	_, err := fmt.Sscanf(rest, "%d:%x:%d", &sequence, &nonce, &chunk)
	return sequence, nonce, chunk, isOwn && err == nil
}

// holds reports whether a key belongs to a checkpoint on the chain.
func (c *Chain) holds(key string) bool {
	sequence, nonce, _, ok := c.parseKey(key)
	if !ok || sequence < c.pointer.First {
		return false
	}
	index := sequence - c.pointer.First
	return index < uint64(len(c.links)) && c.links[index].Nonce == nonce
}

// Pointer returns the pointer to the latest checkpoint.
func (c *Chain) Pointer() Pointer { return c.pointer }

// Chunks returns the chunks of the latest checkpoint. They are valid until the next Freeze or DropChunks.
func (c *Chain) Chunks() []Chunk { return c.chunks }

// DropChunks frees the latest checkpoint's chunks for other chains to use. Nothing may still be reading the chunks.
func (c *Chain) DropChunks() {
	for _, buffer := range c.borrowed {
		chunkBuffers.Put(buffer)
	}
	c.borrowed = nil
	c.chunks = nil
}

// InBase reports whether a base is due or in progress, and so wants another checkpoint.
func (c *Chain) InBase() bool { return c.base.inProgress() || c.baseRequested }

// Rebase asks for a new base, after which the chain needs none of its present checkpoints.
func (c *Chain) Rebase() { c.baseRequested = true }

// NeedsTrim reports whether the stores may hold what the chain no longer needs.
func (c *Chain) NeedsTrim() bool { return !c.trimmed }

// Trimmed notes that Redis and the journal have both been trimmed to the pointer.
func (c *Chain) Trimmed() {
	c.trimmed = true
	c.dropped = nil
}

// Cut says where in its partition a checkpoint is taken, and what is stored with it.
type Cut struct {
	Offset     int64 // the next to read
	Status     task.Status
	Identity   Identity
	PipelineID PipelineID
	Memory     int64 // as in Pointer
	// ChangedBytes estimates the size of the source's changes. It may be too high.
	ChangedBytes int
	// BaseBytes is about how many bytes of a base the checkpoint may carry.
	BaseBytes int
	Mirrored  bool // whether the journal will hold the checkpoint's chunks
}

// checkpointBuffers hold a checkpoint until it is split into chunks.
var checkpointBuffers = sync.Pool{New: func() any { return new([]byte) }}

// chunkBuffer holds the Value of one chunk.
type chunkBuffer [MaxChunkBytes]byte

// chunkBuffers are shared by all chains, so that tasks do not each keep the memory of their busiest barrier.
var chunkBuffers = sync.Pool{New: func() any { return new(chunkBuffer) }}

// Freeze takes the source's changes as the next checkpoint. Different chains may be frozen at the same time.
func (c *Chain) Freeze(source task.Checkpointer, cut Cut) {
	p := &c.pointer
	p.Last++
	if c.isBaseDue(cut) {
		source.BeginBase()
		// The base's first checkpoint also removes what has gone since the checkpoint before, so that one counts.
		c.base = pendingBase{first: p.Last, peakMemory: max(min(p.Memory, p.PeakMemory), 1)}
		c.baseRequested = false
	}
	completesBase := false
	if c.base.inProgress() {
		completesBase = source.SweepBase(cut.BaseBytes)
	}

	buffer := checkpointBuffers.Get().(*[]byte)
	defer checkpointBuffers.Put(buffer)
	h := header{
		parent:   p.Link,
		offset:   cut.Offset,
		identity: cut.Identity,
	}
	checkpoint := h.append((*buffer)[:0])
	checkpoint = source.AppendChanges(checkpoint)
	*buffer = checkpoint

	p.Link = c.split(checkpoint)
	c.links = append(c.links, p.Link)
	p.Status = cut.Status
	p.PipelineID = cut.PipelineID
	p.Memory = cut.Memory
	if p.PeakMemory > 0 {
		p.PeakMemory = max(p.PeakMemory, cut.Memory)
	}
	c.base.peakMemory = max(c.base.peakMemory, cut.Memory)
	p.DeltaBytes += int64(len(checkpoint))
	c.base.bytes += int64(len(checkpoint))

	if completesBase {
		c.dropBeforeBase()
		p.Unmirrored = false
	}
	if !cut.Mirrored {
		p.Unmirrored = true
	}
}

// isBaseDue counts what the next checkpoint adds to the state among the deltas. A base then starts with the burst that
// calls for it, and does not repeat that burst with the first few events after it.
func (c *Chain) isBaseDue(next Cut) bool {
	if c.base.inProgress() {
		return false
	}
	added := min(int64(next.ChangedBytes), max(0, next.Memory-c.pointer.Memory))
	deltasOutweighBase := c.pointer.DeltaBytes+added > max(c.pointer.BaseBytes, minDeltaBytes)
	longChain := min(max(c.pointer.BaseBytes/baseBytesPerLink, minLongChain), maxLongChain)
	return c.baseRequested || deltasOutweighBase || int64(len(c.links)) >= longChain
}

// dropBeforeBase makes the chain start with the base that has just been completed.
func (c *Chain) dropBeforeBase() {
	p := &c.pointer
	obsolete := int(c.base.first - p.First)
	c.dropped = append(c.dropped, c.keysOfOldest(obsolete)...)
	c.links = slices.Delete(c.links, 0, obsolete)
	c.trimmed = false

	p.First = c.base.first
	p.JournalFirst = c.base.journalFirst
	p.BaseBytes = c.base.bytes
	p.DeltaBytes = 0
	p.PeakMemory = c.base.peakMemory
	c.base = pendingBase{}
}

// split makes the chunks of the latest checkpoint, and returns its link.
func (c *Chain) split(checkpoint []byte) Link {
	// With its top bit set, every nonce has a varint of one length, so no size depends on chance.
	const topBit = 1 << 31
	link := Link{
		Nonce:  topBit | rand.Uint32(),
		Chunks: (len(checkpoint) + maxContentBytes - 1) / maxContentBytes,
	}

	c.DropChunks()
	c.chunks = make([]Chunk, 0, link.Chunks)
	for content := range slices.Chunk(checkpoint, maxContentBytes) {
		key := c.chunkKey(c.pointer.Last, link.Nonce, len(c.chunks))
		c.chunks = append(c.chunks, Chunk{Key: key, Value: appendChunk(c.bufferFor(content), key, content)})
	}
	return link
}

// bufferFor returns an empty slice with room for the chunk of some content.
func (c *Chain) bufferFor(content []byte) []byte {
	if len(content) < MaxChunkBytes/4 {
		return make([]byte, 0, chunkHeadBytes+len(content))
	}
	buffer := chunkBuffers.Get().(*chunkBuffer)
	c.borrowed = append(c.borrowed, buffer)
	return buffer[:0]
}
