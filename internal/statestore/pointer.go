package statestore

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/sessionizer/sessionizer/internal/sql/plan"
	"github.com/sessionizer/sessionizer/internal/task"
)

// Pointer is the metadata of a task's committed offset. It names the chain of
// checkpoints, First to Last inclusive, that holds the state at that offset.
type Pointer struct {
	Lineage uint32 `json:"lineage"` // random, for each start from nothing
	First   uint64 `json:"first"`
	Last    uint64 `json:"last"`
	Link           // of Last

	BaseBytes  int64 `json:"base_bytes"`
	DeltaBytes int64 `json:"delta_bytes"` // since the base was complete

	// The chain's journal records lie between these offsets, both inclusive.
	JournalPartition int32 `json:"journal_partition"`
	JournalFirst     int64 `json:"journal_first"`
	JournalLast      int64 `json:"journal_last"`
	// Unmirrored means that the journal lacks some of the chain's chunks.
	Unmirrored bool `json:"unmirrored,omitempty"`

	Memory     int64      `json:"memory,omitempty"` // about what the state takes once it is restored
	PipelineID PipelineID `json:"purpose,omitzero"`
	task.Status
}

// PipelineID tells one pipeline from another that its state would fit.
type PipelineID struct {
	Output string `json:"output"` // the topic
	Plan   string `json:"plan"`   // a digest
}

// NewPipelineID returns the id of a query that writes to a topic.
func NewPipelineID(output string, query *plan.Plan) PipelineID {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", []string{query.String()}))
	return PipelineID{Output: output, Plan: fmt.Sprintf("%x", sum[:8])}
}

// SameQuery reports whether a stored id is of the same query as the running pipeline's.
func (id PipelineID) SameQuery(running PipelineID) bool { return id.Plan == running.Plan }

// String encodes the pointer as ASCII.
func (p Pointer) String() string {
	text, _ := json.Marshal(p) // numbers, and names that are ASCII
	return string(pointerVersion) + string(text)
}

// ErrNoPointer means that an offset was not committed by this product.
var ErrNoPointer = errors.New("the offset names no checkpoint")

// ParsePointer decodes an offset's metadata.
func ParsePointer(metadata string) (p Pointer, err error) {
	switch {
	case len(metadata) < 2 || !strings.HasPrefix(metadata[1:], "{"):
		return p, ErrNoPointer
	case metadata[0] != pointerVersion:
		return p, fmt.Errorf("the offset's metadata has format version %c, which this release does not know; a later release wrote it", metadata[0])
	case json.Unmarshal([]byte(metadata[1:]), &p) != nil || p.First == 0 || p.First > p.Last || p.Chunks <= 0:
		return p, errors.New("the offset's metadata is corrupt")
	}
	return p, nil
}
