package groupkey

import (
	"math/bits"

	"github.com/cespare/xxhash/v2"
)

// Hash places a key among all keys. A range of hashes is a key group, and each partition of a shuffle has one
// such range. Stored state depends on it.
type Hash uint64

// HashOf returns the Hash of an encoded key.
func HashOf(encodedKey string) Hash { return Hash(xxhash.Sum64String(encodedKey)) }

// Partition returns the partition whose range has the hash, where so many partitions divide all hashes evenly.
func (h Hash) Partition(partitions int) int {
	partition, _ := bits.Mul64(uint64(h), uint64(partitions))
	return int(partition)
}

// Group returns the smallest key group that has the hash.
func (h Hash) Group() Group { return Group(h >> 32) }

// Group is one of 2³² key groups of equal size. It places state that does not have its key.
type Group uint32

// Partitions returns the first and the last partition that have keys of the group. They are nearly always the same.
func (g Group) Partitions(partitions int) (first, last int) {
	lowest := Hash(g) << 32
	highest := lowest | (1<<32 - 1)
	return lowest.Partition(partitions), highest.Partition(partitions)
}
