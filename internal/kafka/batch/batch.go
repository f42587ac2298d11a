// Package batch keeps fetched record batches as they came, and unpacks them just before their records are needed.
//
// A fetch can inflate a thousand times, and records are decoded fastest while they are in the processor's cache. So
// Unpacker.NewRun only checks a partition's batches, and strikes out those that hold nothing committed. The goroutine
// that peeks at the Run inflates a portion of about 200 KB, into memory that the next portion uses again.
package batch

import (
	"encoding/binary"
	"hash/crc32"
)

// The positions of the fields in the header of a batch. A message of the formats before Kafka 0.11 has the same
// offset, length and magic byte.
const (
	offsetAt      = 0
	lengthAt      = 8
	epochAt       = 12
	magicAt       = 16
	checksumAt    = 17
	attributesAt  = 21
	lastDeltaAt   = 23
	firstTimeAt   = 27
	maxTimeAt     = 35
	producerAt    = 43
	countAt       = 57
	headerBytes   = 61
	framingBytes  = 12 // the offset and the length, which the length leaves out
	legacyCheckAt = 12
)

const currentMagic = 2

// The bits of a batch's attributes.
const (
	codecBits        = 0b111
	appendTimeBit    = 1 << 3
	transactionalBit = 1 << 4
	controlBit       = 1 << 5
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// stored is one whole batch, as the broker stores it. Only isSound may be called before it has reported true.
type stored []byte

// claimedSize returns the size of the batch that data starts with. data must have framingBytes.
func claimedSize(data []byte) int64 {
	return framingBytes + int64(binary.BigEndian.Uint32(data[lengthAt:]))
}

// first returns the batch that data starts with, or nil if that is cut short, as the last of a fetch may be.
func first(data []byte) stored {
	if len(data) < framingBytes || claimedSize(data) > int64(len(data)) {
		return nil
	}
	return data[:claimedSize(data)]
}

func (b stored) int32At(at int) int32 { return int32(binary.BigEndian.Uint32(b[at:])) }

func (b stored) int64At(at int) int64 { return int64(binary.BigEndian.Uint64(b[at:])) }

// isSound reports whether the batch has a known format, and matches its checksum.
func (b stored) isSound() bool {
	switch {
	case len(b) <= magicAt:
		return false
	case b.isLegacy():
		return uint32(b.int32At(legacyCheckAt)) == crc32.ChecksumIEEE(b[magicAt:])
	case b[magicAt] != currentMagic || len(b) < headerBytes:
		return false
	}
	return uint32(b.int32At(checksumAt)) == crc32.Checksum(b[attributesAt:], castagnoli)
}

func (b stored) isLegacy() bool { return b[magicAt] < currentMagic }

// end returns the offset after the last one that the batch covers. Compaction may have removed that record.
func (b stored) end() int64 {
	if b.isLegacy() {
		return b.int64At(offsetAt) + 1
	}
	return b.int64At(offsetAt) + int64(b.int32At(lastDeltaAt)) + 1
}

// count returns the number of records that the batch claims to have. A legacy batch may have more.
func (b stored) count() int {
	if b.isLegacy() {
		return 1
	}
	return int(b.int32At(countAt))
}

// hide makes a batch that is not legacy look as if compaction had emptied it. It then fails isSound.
func (b stored) hide() { binary.BigEndian.PutUint32(b[countAt:], 0) }

func (b stored) leaderEpoch() int32 {
	if b.isLegacy() {
		return -1
	}
	return b.int32At(epochAt)
}

// attribute returns some bits of the attributes of a batch that is not legacy.
func (b stored) attribute(bits byte) byte { return b[attributesAt+1] & bits }
