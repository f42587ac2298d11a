package slab

import (
	"encoding/binary"
	"hash/maphash"
	"math/bits"

	"github.com/sessionizer/sessionizer/internal/data/value"
)

// The seed is random so that no producer can choose keys that collide. Nothing
// that is stored or emitted depends on it.
var (
	hashSeed    = maphash.MakeSeed()
	hashSecrets = [3]uint64{maphash.String(hashSeed, "0"), maphash.String(hashSeed, "1"), maphash.String(hashSeed, "2")}
)

// Hash returns the hash by which an Index finds a key. A key that fits in two words is mixed by two multiplications,
// which take less time than the calls that lead into the runtime's hash.
func Hash(key string) uint32 {
	var head, tail uint64 // they may overlap
	switch bytes := value.Bytes(key); {
	case len(bytes) > 16 || len(bytes) < 4:
		return uint32(maphash.String(hashSeed, key))
	case len(bytes) >= 8:
		head = binary.LittleEndian.Uint64(bytes)
		tail = binary.LittleEndian.Uint64(bytes[len(bytes)-8:])
	default:
		head = uint64(binary.LittleEndian.Uint32(bytes))
		tail = uint64(binary.LittleEndian.Uint32(bytes[len(bytes)-4:]))
	}
	mixed := fold(head^hashSecrets[0], tail^hashSecrets[1])
	const odd = 0x9e3779b97f4a7c15
	return uint32(fold(mixed^hashSecrets[2], odd+2*uint64(len(key))))
}

// fold returns the two halves of a product, combined.
func fold(a, b uint64) uint64 {
	high, low := bits.Mul64(a, b)
	return high ^ low
}
