package statestore

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/sessionizer/sessionizer/internal/sql/plan"
	"github.com/sessionizer/sessionizer/internal/task"
)

// The version is the first character of an offset's metadata. A JSON object follows it.
const (
	pointerVersion = '1'
	// sealedVersion is that of a pointer with a Seal. Release 6763c9c would overlook the seal, but stops at this.
	sealedVersion = '2'
)

// Pointer is the metadata of a task's committed offset. It names the chain of checkpoints that holds the
// state at that offset.
type Pointer struct {
	Lineage uint32 `json:"lineage"` // random, for each start from nothing
	// First and Last are the sequence numbers of the chain, both inclusive. 1 <= First <= Last.
	First uint64 `json:"first"`
	Last  uint64 `json:"last"`
	Link         // of the checkpoint Last

	BaseBytes  int64 `json:"base_bytes"`
	DeltaBytes int64 `json:"delta_bytes"` // since the base was complete

	// The chain's journal records lie between JournalFirst and JournalLast, both inclusive.
	JournalPartition int32 `json:"journal_partition"`
	JournalFirst     int64 `json:"journal_first"`
	JournalLast      int64 `json:"journal_last"`
	// Unmirrored means that the journal lacks some of the chain's chunks.
	Unmirrored bool `json:"unmirrored,omitempty"`
	// Erased is the sequence number of the last checkpoint that stored an erasure, or 0 once that has been purged.
	Erased uint64 `json:"erased,omitempty"`
	// Retired means that the group no longer runs the task. The chain, in the journal, says only where it stopped.
	Retired bool `json:"retired,omitempty"`
	// JournalReserved is the journal's size after the last rescale. No new task takes a partition below it.
	JournalReserved int32 `json:"journal_reserved,omitempty"`
	// Seal is nil unless a rescale has begun and not ended.
	Seal *Seal `json:"seal,omitempty"`

	Memory int64 `json:"memory,omitempty"` // about how many bytes the restored state takes
	// PeakMemory is the highest Memory along the chain, which a restore passes through. It is 0 while the chain has
	// checkpoints of release 6763c9c.
	PeakMemory int64      `json:"peak_memory,omitempty"`
	PipelineID PipelineID `json:"purpose"`
	task.Status
}

// String encodes the pointer as ASCII.
func (p Pointer) String() string {
	text, _ := json.Marshal(p) // it has only numbers, and names that are ASCII
	if p.Seal != nil {
		return string(sealedVersion) + string(text)
	}
	return string(pointerVersion) + string(text)
}

// ErrNoPointer means that an offset was not committed by this product.
var ErrNoPointer = errors.New("the offset names no checkpoint")

var errCorruptPointer = errors.New("the offset's metadata is corrupt")

// ParsePointer decodes an offset's metadata.
func ParsePointer(metadata string) (Pointer, error) {
	if len(metadata) < 2 || metadata[1] != '{' || metadata[0] < '0' || metadata[0] > '9' {
		return Pointer{}, ErrNoPointer
	}
	if version := metadata[0]; version != pointerVersion && version != sealedVersion {
		return Pointer{}, fmt.Errorf("the offset's metadata has format version %c, which this release does not know; "+
			"a later release wrote it", version)
	}

	var p Pointer
	if err := json.Unmarshal([]byte(metadata[1:]), &p); err != nil {
		return Pointer{}, errCorruptPointer
	}
	if p.First == 0 || p.First > p.Last || p.Chunks <= 0 {
		return Pointer{}, errCorruptPointer
	}
	return p, nil
}

// PipelineID tells a pipeline from another whose state would fit it.
type PipelineID struct {
	Output string `json:"output"` // the topic, or empty for stdout
	Plan   string `json:"plan"`   // planDigestPrefix, and the plan's Digest
}

// planDigestPrefix versions the digest. Release 6763c9c wrote no prefix, and hashed the text that check printed.
const planDigestPrefix = "2:"

// NewPipelineID returns the id of a query that writes to a topic.
func NewPipelineID(output string, query *plan.Plan) PipelineID {
	return PipelineID{Output: output, Plan: planDigestPrefix + query.Digest()}
}

// SameQuery reports whether a stored id is to be taken for an id of the running pipeline's query.
//
// A digest of another version says nothing about the query, so the output decides. An upgrade that keeps the
// output then raises no false alarm, and a pipeline with another output is still seen to be another pipeline.
func (id PipelineID) SameQuery(running PipelineID) bool {
	if id.Plan == running.Plan {
		return true
	}
	sameVersion := strings.HasPrefix(id.Plan, planDigestPrefix)
	return !sameVersion && id.Output == running.Output
}
