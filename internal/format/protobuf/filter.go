package protobuf

import "google.golang.org/protobuf/encoding/protowire"

// fieldFilter says which of a message's fields are selected.
type fieldFilter struct {
	selected []bool // by the field's index
	// byTag tells scanFast what to do with each low tag: skipTag, leave it to scanOccurrence if the entry is zero,
	// or else note an occurrence of the field whose index plus one is the entry.
	byTag []int32
}

const skipTag = -1

func newFieldFilter(m *Message, selected []bool) *fieldFilter {
	const wireTypeBits = 3
	filter := &fieldFilter{selected: selected, byTag: make([]int32, len(m.lowNumbers)<<wireTypeBits)}
	for number, indexPlusOne := range m.lowNumbers {
		if indexPlusOne == 0 {
			continue
		}
		f := &m.fields[indexPlusOne-1]
		if f.oneof > 0 {
			continue // Even if it is not selected, it clears the other fields of its oneof.
		}

		tag := protowire.EncodeTag(protowire.Number(number), f.wire)
		if !selected[indexPlusOne-1] {
			filter.byTag[tag] = skipTag
		} else if !f.repeated {
			filter.byTag[tag] = indexPlusOne
		}
	}
	return filter
}

// scanFast scans the usual fields with no calls and no allocation. It returns the start of the first field that needs
// anything else, and so leaves every fault to scanOccurrence.
func (s *scanner) scanFast(data []byte, at int, byTag []int32, fields []occurrenceList) int {
	for at+1 < len(data) {
		tag := int(data[at])
		next := at + 1
		if tag >= 0x80 {
			tag = tag&0x7f | int(data[next])<<7 // If a third byte follows, this puts the tag past byTag.
			next++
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
			next += 1 + size
		case protowire.VarintType:
			o.bits, next = readVarint(data, next)
		case protowire.Fixed64Type:
			o.bits, next = readFixed64(data, next)
		case protowire.Fixed32Type:
			o.bits, next = readFixed32(data, next)
		default:
			return at
		}
		if next > len(data) {
			break
		}

		if indexPlusOne := byTag[tag]; indexPlusOne != skipTag {
			count := len(s.occurrences)
			if count == cap(s.occurrences) || !fields[indexPlusOne-1].empty() {
				break
			}
			s.occurrences = s.occurrences[:count+1]
			s.occurrences[count] = o
			fields[indexPlusOne-1] = occurrenceList{first: int32(count), last: int32(count)}
		}
		at = next
	}
	return at
}
