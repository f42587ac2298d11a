// Package statestore keeps checkpoints in Redis.
//
// A checkpoint is immutable, has a name that is never reused, and names its
// parent. Writing one commits nothing: it counts only once a Kafka transaction
// has put a Pointer to it in its task's offset. So a writer that has lost its
// task can leave garbage, but cannot harm anything. docs/internals.md gives the
// layouts.
package statestore

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/data/wire"
	"github.com/sessionizer/sessionizer/internal/sql/plan"
)

// The versions of the stored formats. Each is its format's first byte.
const (
	chunkVersion      = 1
	checkpointVersion = 2
	pointerVersion    = '1'
)

// Link names a checkpoint, given its task, lineage and sequence number.
type Link struct {
	Nonce  uint32 `json:"nonce"`
	Chunks int    `json:"chunks"`
}

// Identity is what state depends on besides its records.
type Identity struct {
	Topics      []record.Topic
	Fingerprint plan.Identity
}

// Equal reports whether nothing differs.
func (i Identity) Equal(other Identity) bool {
	return slices.Equal(i.Topics, other.Topics) && slices.Equal(i.Fingerprint.Lines, other.Fingerprint.Lines)
}

// header starts a checkpoint. The engine's changes follow it.
type header struct {
	parent   Link
	offset   int64 // the next to read
	identity Identity
}

func (h *header) append(dst []byte) []byte {
	dst = binary.AppendUvarint(append(dst, checkpointVersion), uint64(h.parent.Nonce))
	dst = binary.AppendUvarint(dst, uint64(h.parent.Chunks))
	dst = binary.AppendUvarint(dst, uint64(h.offset))
	dst = binary.AppendUvarint(dst, uint64(len(h.identity.Topics)))
	for _, t := range h.identity.Topics {
		dst = binary.AppendUvarint(append(wire.AppendString(dst, t.Name), t.ID[:]...), uint64(t.Partitions))
	}
	dst = binary.AppendUvarint(dst, uint64(len(h.identity.Fingerprint.Lines)))
	for _, line := range h.identity.Fingerprint.Lines {
		dst = wire.AppendString(dst, line)
	}
	return dst
}

func readHeader(checkpoint []byte) (h header, changes []byte, err error) {
	r := wire.NewReader(checkpoint)
	version := r.Byte()
	if version < 1 || version > checkpointVersion {
		return h, nil, unknownVersion(version)
	}
	h.identity.Fingerprint.V1 = version == 1
	h.parent = Link{uint32(r.Uvarint()), int(r.Uvarint())}
	h.offset = int64(r.Uvarint())
	for range r.Count() {
		t := record.Topic{Name: string(r.Bytes())}
		copy(t.ID[:], r.Take(len(t.ID)))
		t.Partitions = int32(r.Uvarint())
		h.identity.Topics = append(h.identity.Topics, t)
	}
	for range r.Count() {
		h.identity.Fingerprint.Lines = append(h.identity.Fingerprint.Lines, string(r.Bytes()))
	}
	return h, r.Take(r.Len()), r.Err()
}

func unknownVersion(version byte) error {
	return fmt.Errorf("it has format version %d, which this release does not know; it is corrupt, or a later release wrote it", version)
}

// Chunk is a piece of a checkpoint, as Redis and the journal hold it.
type Chunk struct {
	Key   string
	Value []byte
}

const (
	maxChunkBytes = 512 << 10
	chunkHead     = 5 // the version and the checksum
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// checksum takes the key in, so that a chunk under the wrong key is corrupt too.
func checksum(key string, content []byte) uint32 {
	return crc32.Update(crc32.Checksum([]byte(key), castagnoli), castagnoli, content)
}

func appendChunk(dst []byte, key string, content []byte) []byte {
	return append(binary.LittleEndian.AppendUint32(append(dst, chunkVersion), checksum(key, content)), content...)
}

func (c Chunk) content() ([]byte, error) {
	switch {
	case len(c.Value) > 0 && c.Value[0] != chunkVersion:
		return nil, unknownVersion(c.Value[0])
	case len(c.Value) < chunkHead || binary.LittleEndian.Uint32(c.Value[1:]) != checksum(c.Key, c.Value[chunkHead:]):
		return nil, errChecksum
	}
	return c.Value[chunkHead:], nil
}
