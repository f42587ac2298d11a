package protobuf

import (
	"encoding/binary"
	"math"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/sessionizer/sessionizer/internal/data/record"
)

// The functions in this file read what starts at an index of the data, and return the index after it.

// malformed is the index that they return for what is cut short or malformed. It is past the end of any record.
const malformed = math.MaxInt32

func readVarint(data []byte, at int) (bits uint64, end int) {
	for shift := uint(0); at < len(data); shift += 7 {
		b := data[at]
		if shift == 63 && b > 1 {
			break
		}
		bits |= uint64(b&0x7f) << (shift & 63)
		at++
		if b < 0x80 {
			return bits, at
		}
	}
	return 0, malformed
}

func readFixed64(data []byte, at int) (bits uint64, end int) {
	if len(data)-at < 8 {
		return 0, malformed
	}
	return binary.LittleEndian.Uint64(data[at:]), at + 8
}

func readFixed32(data []byte, at int) (bits uint64, end int) {
	if len(data)-at < 4 {
		return 0, malformed
	}
	return uint64(binary.LittleEndian.Uint32(data[at:])), at + 4
}

func readNumber(data []byte, at int, wire protowire.Type) (bits uint64, end int) {
	switch wire {
	case protowire.VarintType:
		return readVarint(data, at)
	case protowire.Fixed64Type:
		return readFixed64(data, at)
	case protowire.Fixed32Type:
		return readFixed32(data, at)
	}
	return 0, malformed
}

// readContent reads what follows a field's tag. depth counts the groups around the field.
func (s *scanner) readContent(
	data []byte, at int, number protowire.Number, wire protowire.Type, depth int,
) (o occurrence, end int) {
	switch wire {
	case protowire.BytesType:
		size, start := readVarint(data, at)
		if start > len(data) || size > uint64(len(data)-start) {
			return o, malformed
		}
		end = start + int(size)
		return spanning(start, end), end
	case protowire.StartGroupType:
		return s.readGroup(data, at, number, depth+1)
	}
	o.bits, end = readNumber(data, at, wire)
	return o, end
}

// A group has no length, so its content is walked once for each group around it. To keep that from taking quadratic
// time, the scanner remembers the end of each group that is deeper than maxShallowDepth.
const maxShallowDepth = 8

// groupEnd has the index of the tag that ends a group, and the index after that tag.
type groupEnd struct{ tag, afterTag int32 }

// readGroup reads from after a group's start tag to after its end tag.
func (s *scanner) readGroup(data []byte, start int, number protowire.Number, depth int) (o occurrence, end int) {
	if depth >= record.MaxDepth {
		s.reject(&record.Overnested)
		return o, malformed
	}
	if known, ok := s.deepGroups[start]; ok {
		return spanning(start, int(known.tag)), int(known.afterTag)
	}

	for at := start; at < len(data); {
		tag, afterTag := readVarint(data, at)
		if tag == protowire.EncodeTag(number, protowire.EndGroupType) {
			if depth > maxShallowDepth {
				s.rememberGroup(start, groupEnd{tag: int32(at), afterTag: int32(afterTag)})
			}
			return spanning(start, at), afterTag
		}
		inner, wire := protowire.DecodeTag(tag)
		if !inner.IsValid() {
			break
		}
		_, at = s.readContent(data, afterTag, inner, wire, depth)
	}
	return o, malformed
}

func (s *scanner) rememberGroup(start int, end groupEnd) {
	if s.deepGroups == nil {
		s.deepGroups = map[int]groupEnd{}
	}
	s.deepGroups[start] = end
}

// unpack reads the first number of unread, which is the rest of the content of a packed occurrence.
func (s *scanner) unpack(f *field, packed occurrenceList, unread []byte) (bits uint64, rest []byte) {
	bits, end := readNumber(unread, 0, f.wire)
	if end > len(unread) {
		s.fail(s.occurrences[packed.last].end()-len(unread), "the list "+f.name+" is malformed")
		return 0, nil
	}
	return bits, unread[end:]
}
