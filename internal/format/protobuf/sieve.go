package protobuf

import "google.golang.org/protobuf/encoding/protowire"

// sieve says which of a message's fields are wanted.
type sieve struct {
	wanted []bool // by index
	// For the low tags that are written as their fields expect, and need no more than to be passed or noted:
	// passed, or else the field's index plus one. The others have zero.
	byTag []int32
}

const passed = -1

func newSieve(m *Message, wanted []bool) *sieve {
	v := &sieve{wanted, make([]int32, len(m.low)<<3)}
	for number, place := range m.low {
		if place == 0 {
			continue
		}
		f := &m.fields[place-1]
		switch tag := protowire.EncodeTag(protowire.Number(number), f.wire); {
		case f.oneof > 0:
		case !wanted[place-1]:
			v.byTag[tag] = passed
		case !f.repeated:
			v.byTag[tag] = place
		}
	}
	return v
}

// sift takes the usual fields with no calls. It returns the start of the first that
// is anything else, and so leaves every fault to scanPart.
func (s *scanner) sift(data []byte, at int, byTag []int32, chains []chain) int {
	for at+1 < len(data) {
		tag := int(data[at])
		next := at + 1
		if tag >= 0x80 {
			tag = tag&0x7f | int(data[next])<<7
			next = next + 1 // a third byte puts it past byTag
		}
		if tag >= len(byTag) || byTag[tag] == 0 || next >= len(data) {
			break
		}
		var o occurrence
		switch protowire.Type(tag & 7) {
		case protowire.BytesType:
			size := int(data[next])
			if size >= 0x80 {
				return at
			}
			o = spanning(next+1, next+1+size)
			next = next + 1 + size
		case protowire.VarintType:
			o.bits, next = varint(data, next)
		case protowire.Fixed64Type:
			o.bits, next = fixed64(data, next)
		case protowire.Fixed32Type:
			o.bits, next = fixed32(data, next)
		default:
			return at
		}
		if next > len(data) {
			break
		}
		if place := byTag[tag]; place != passed {
			count := len(s.found)
			if count == cap(s.found) || !chains[place-1].empty() {
				break
			}
			s.found = s.found[:count+1]
			s.found[count] = o
			chains[place-1] = chain{int32(count), int32(count)}
		}
		at = next
	}
	return at
}
