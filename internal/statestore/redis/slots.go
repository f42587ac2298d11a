package redis

import (
	"strconv"
	"strings"
	"sync"
)

// hashSlots is the number of a cluster's hash slots.
const hashSlots = 16384

// hashSlot returns a key's hash slot, as the specification of Redis Cluster defines it. The client keeps its own
// function to itself.
func hashSlot(key string) int {
	_, rest, _ := strings.Cut(key, "{")
	if tag, _, isClosed := strings.Cut(rest, "}"); isClosed && tag != "" {
		key = tag
	}
	var sum uint16
	for i := range len(key) {
		sum = sum<<8 ^ crc16Table[byte(sum>>8)^key[i]]
	}
	return int(sum % hashSlots)
}

// crc16Table is for the XMODEM polynomial.
var crc16Table = func() (table [256]uint16) {
	const polynomial = 0x1021
	for i := range table {
		sum := uint16(i) << 8
		for range 8 {
			sum = sum<<1 ^ sum>>15*polynomial
		}
		table[i] = sum
	}
	return table
}()

// slotTags has a hash tag for each hash slot: the lowest number whose decimal text has that slot. Stored keys
// depend on it.
var slotTags = sync.OnceValue(func() []string {
	tags := make([]string, hashSlots)
	missing := hashSlots
	for number := 0; missing > 0; number++ {
		tag := strconv.Itoa(number)
		if slot := hashSlot(tag); tags[slot] == "" {
			tags[slot] = tag
			missing--
		}
	}
	return tags
})
