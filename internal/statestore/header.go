package statestore

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/data/wire"
	"github.com/sessionizer/sessionizer/internal/sql/plan"
)

// A checkpoint's first byte is its version. Version 1, which has the plan's identity as lines of text, is
// only read.
const (
	checkpointV1      = 1
	checkpointVersion = 2
)

// Link names a checkpoint, given its task, lineage and sequence number.
type Link struct {
	Nonce  uint32 `json:"nonce"` // random, so that two writers never share a key
	Chunks int    `json:"chunks"`
}

// Identity is what state depends on besides its records.
type Identity struct {
	Topics []record.Topic // the input, and then the shuffles
	Plan   plan.Identity
}

// Equal reports whether a checkpoint would store the two identities alike. An identity that was read from a
// checkpoint of version 1 equals no current identity, even if its state fits.
func (i Identity) Equal(other Identity) bool {
	return slices.Equal(i.Topics, other.Topics) && i.Plan.Equal(other.Plan)
}

// header starts a checkpoint. The Source's changes follow it.
type header struct {
	parent   Link
	offset   int64 // the next to read
	identity Identity
}

func (h *header) append(dst []byte) []byte {
	dst = append(dst, checkpointVersion)
	dst = binary.AppendUvarint(dst, uint64(h.parent.Nonce))
	dst = binary.AppendUvarint(dst, uint64(h.parent.Chunks))
	dst = binary.AppendUvarint(dst, uint64(h.offset))

	dst = binary.AppendUvarint(dst, uint64(len(h.identity.Topics)))
	for _, topic := range h.identity.Topics {
		dst = wire.AppendString(dst, topic.Name)
		dst = append(dst, topic.ID[:]...)
		dst = binary.AppendUvarint(dst, uint64(topic.Partitions))
	}

	encoded := h.identity.Plan.Append(nil)
	dst = binary.AppendUvarint(dst, uint64(len(encoded)))
	return append(dst, encoded...)
}

// readHeader splits a checkpoint into its header and the changes, which borrow from the checkpoint.
func readHeader(checkpoint []byte) (h header, changes []byte, err error) {
	r := wire.NewReader(checkpoint)
	version := r.Byte()
	if version != checkpointV1 && version != checkpointVersion {
		return header{}, nil, unknownVersion(version)
	}

	h.parent.Nonce = uint32(readUpTo(r, math.MaxUint32))
	h.parent.Chunks = int(readUpTo(r, math.MaxInt32))
	h.offset = int64(readUpTo(r, math.MaxInt64))
	h.identity.Topics = readTopics(r)
	h.identity.Plan, err = readPlanIdentity(r, version)
	if err != nil {
		return header{}, nil, err
	}
	return h, r.Take(r.Len()), nil
}

// readUpTo reads an unsigned number, and fails the reader if the number is above the limit.
func readUpTo(r *wire.Reader, limit uint64) uint64 {
	n := r.Uvarint()
	if n > limit {
		r.Fail()
	}
	return n
}

func readTopics(r *wire.Reader) []record.Topic {
	var topics []record.Topic
	for range r.Count() {
		topic := record.Topic{Name: string(r.Bytes())}
		copy(topic.ID[:], r.Take(len(topic.ID)))
		topic.Partitions = int32(readUpTo(r, math.MaxInt32))
		if r.Err() != nil {
			return nil
		}
		topics = append(topics, topic)
	}
	return topics
}

// readPlanIdentity also returns any earlier failure of the reader.
func readPlanIdentity(r *wire.Reader, version byte) (plan.Identity, error) {
	if version == checkpointV1 {
		var lines []string
		for range r.Count() {
			lines = append(lines, string(r.Bytes()))
		}
		if err := r.Err(); err != nil {
			return plan.Identity{}, err
		}
		return plan.ParseIdentityV1(lines)
	}

	encoded := r.Bytes()
	if err := r.Err(); err != nil {
		return plan.Identity{}, err
	}
	return plan.DecodeIdentity(encoded)
}
