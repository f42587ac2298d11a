package protobuf

import (
	"encoding/binary"
	"math"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/sessionizer/sessionizer/internal/data/record"
)

// These read what starts somewhere in the data, and return where it ends. That is
// past the data's end if it is cut short or malformed.

const malformed = math.MaxInt32

func varint(data []byte, at int) (bits uint64, end int) {
	for shift := uint(0); at < len(data); shift += 7 {
		b := data[at]
		if shift == 63 && b > 1 {
			break
		}
		bits = bits | uint64(b&0x7f)<<(shift&63)
		at = at + 1
		if b < 0x80 {
			return bits, at
		}
	}
	return 0, malformed
}

func fixed64(data []byte, at int) (bits uint64, end int) {
	if len(data)-at < 8 {
		return 0, malformed
	}
	return binary.LittleEndian.Uint64(data[at:]), at + 8
}

func fixed32(data []byte, at int) (bits uint64, end int) {
	if len(data)-at < 4 {
		return 0, malformed
	}
	return uint64(binary.LittleEndian.Uint32(data[at:])), at + 4
}

func number(data []byte, at int, wire protowire.Type) (bits uint64, end int) {
	switch wire {
	case protowire.VarintType:
		return varint(data, at)
	case protowire.Fixed64Type:
		return fixed64(data, at)
	case protowire.Fixed32Type:
		return fixed32(data, at)
	}
	return 0, malformed
}

// content reads what follows a field's tag, inside so many groups.
func (s *scanner) content(data []byte, at int, field protowire.Number, wire protowire.Type, depth int) (o occurrence, end int) {
	switch wire {
	case protowire.BytesType:
		size, start := varint(data, at)
		if start > len(data) || size > uint64(len(data)-start) {
			return o, malformed
		}
		return spanning(start, start+int(size)), start + int(size)
	case protowire.StartGroupType:
		return s.group(data, at, field, depth+1)
	}
	o.bits, end = number(data, at, wire)
	return o, end
}

// A group has no length, so it is walked once for each that it stands in. The ends of deeper ones than this are kept.
const shallowGroups = 8

type groupEnd struct{ content, whole int32 }

func (s *scanner) group(data []byte, start int, field protowire.Number, depth int) (o occurrence, end int) {
	if depth >= record.MaxDepth {
		s.reject(&record.Overnested)
		return o, malformed
	}
	if known, ok := s.deepGroups[start]; ok {
		return spanning(start, int(known.content)), int(known.whole)
	}
	for at := start; at < len(data); {
		tag, next := varint(data, at)
		if tag == protowire.EncodeTag(field, protowire.EndGroupType) {
			if depth > shallowGroups {
				if s.deepGroups == nil {
					s.deepGroups = map[int]groupEnd{}
				}
				s.deepGroups[start] = groupEnd{int32(at), int32(next)}
			}
			return spanning(start, at), next
		}
		inner, wire := protowire.DecodeTag(tag)
		if !inner.IsValid() {
			break
		}
		_, at = s.content(data, next, inner, wire, depth)
	}
	return o, malformed
}

// unpack reads the first number of what is left of a packed occurrence.
func (s *scanner) unpack(f *field, c chain, left []byte) (bits uint64, rest []byte) {
	bits, end := number(left, 0, f.wire)
	if end > len(left) {
		s.fail(s.found[c.last].end()-len(left), "the list "+f.name+" is malformed")
		return 0, nil
	}
	return bits, left[end:]
}
