package protobuf

import (
	"fmt"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/sessionizer/sessionizer/internal/data/record"
)

// occurrence is one place in the record at which a field is written.
type occurrence struct {
	bits   uint64 // a number's bits, or else the start and the end of the content in the record
	next   int32  // the index of the field's next occurrence
	packed bool   // the content is several numbers of a repeated field
}

// spanning returns the occurrence whose content is data[start:end].
func spanning(start, end int) occurrence { return occurrence{bits: uint64(start)<<32 | uint64(end)} }

func (o occurrence) start() int { return int(o.bits >> 32) }

func (o occurrence) end() int { return int(uint32(o.bits)) }

// occurrenceList is a linked list of one field's occurrences. first and last are inclusive indexes into
// scanner.occurrences, and are zero if the list is empty. A repeated field consists of all its occurrences, a message
// is their merge, and for any other field only the last counts.
type occurrenceList struct{ first, last int32 }

func (l occurrenceList) empty() bool { return l.first == 0 }

// head returns a list of the first occurrence alone.
func (l occurrenceList) head() occurrenceList { return occurrenceList{first: l.first, last: l.first} }

// scanner finds the fields of the messages in one record.
type scanner struct {
	data []byte

	// These two are stacks, which mark and release shrink. Index 0 of occurrences is unused.
	occurrences []occurrence
	lists       []occurrenceList

	// oneofFields has, for each oneof of the message that is being scanned, the index of its latest field plus one.
	oneofFields []int32
	fault       *record.Rejection // the first fault, or nil
	deepGroups  map[int]groupEnd  // keyed by where each group's content starts
}

// reset prepares for a record, and returns a list whose one occurrence is the whole record.
func (s *scanner) reset(data []byte) occurrenceList {
	s.data = data
	s.occurrences = append(s.occurrences[:0], occurrence{}, spanning(0, len(data)))
	s.lists = s.lists[:0]
	s.fault = nil
	s.deepGroups = nil
	return occurrenceList{first: 1, last: 1}
}

// fail rejects the record as invalid at an index.
func (s *scanner) fail(at int, what string) {
	s.reject(&record.Rejection{
		Reason: record.InvalidProtobuf,
		Detail: fmt.Sprintf("%s, at byte %d of the Protobuf", what, at+1),
	})
}

func (s *scanner) reject(rejection *record.Rejection) {
	if s.fault == nil {
		s.fault = rejection
	}
}

// tail returns a list without its first occurrence.
func (s *scanner) tail(list occurrenceList) occurrenceList {
	if list.first == list.last {
		return occurrenceList{}
	}
	return occurrenceList{first: s.occurrences[list.first].next, last: list.last}
}

// bytes returns the content of a list's last occurrence, which is empty for an empty list.
func (s *scanner) bytes(list occurrenceList) []byte {
	return s.data[s.occurrences[list.last].start():s.occurrences[list.last].end()]
}

// mark is the height of the scanner's stacks.
type mark struct{ occurrences, lists int }

func (s *scanner) mark() mark { return mark{occurrences: len(s.occurrences), lists: len(s.lists)} }

// release frees what has been scanned since a mark.
func (s *scanner) release(m mark) {
	s.occurrences = s.occurrences[:m.occurrences]
	s.lists = s.lists[:m.lists]
}

// newLists returns count empty lists.
func (s *scanner) newLists(count int) []occurrenceList {
	start := len(s.lists)
	s.lists = slices.Grow(s.lists, count)[:start+count]
	clear(s.lists[start:])
	return s.lists[start:]
}

// scan returns a list for each field of a message, given the message's own occurrences. With a filter, the lists of
// the fields that are not selected stay empty.
func (s *scanner) scan(m *Message, list occurrenceList, filter *fieldFilter) []occurrenceList {
	fields := s.newLists(len(m.fields))
	if m.oneofCount > 0 {
		s.oneofFields = slices.Grow(s.oneofFields[:0], m.oneofCount)[:m.oneofCount]
		clear(s.oneofFields)
	}
	for ; !list.empty() && s.fault == nil; list = s.tail(list) {
		s.scanOccurrence(m, s.occurrences[list.first], filter, fields)
	}
	return fields
}

// scanOccurrence adds to the fields' lists what one occurrence of their message holds.
func (s *scanner) scanOccurrence(m *Message, message occurrence, filter *fieldFilter, fields []occurrenceList) {
	data := s.data[:message.end()]
	for at := message.start(); at < len(data); {
		if filter != nil {
			at = s.scanFast(data, at, filter.byTag, fields)
			if at == len(data) {
				return
			}
		}

		start := at
		tag, afterTag := readVarint(data, at)
		number, wire := protowire.DecodeTag(tag)
		var o occurrence
		at = malformed
		if number.IsValid() {
			o, at = s.readContent(data, afterTag, number, wire, 0)
		}
		if at > len(data) {
			s.fail(start, "a field is malformed or cut short")
			return
		}

		index := m.fieldIndex(number)
		if index < 0 {
			continue
		}
		f := &m.fields[index]
		o.packed = wire != f.wire
		if o.packed && !f.mayBePackedAs(wire) {
			const mismatch = "field %d is not written as the type %s, which %s.%s has"
			s.fail(start, fmt.Sprintf(mismatch, number, f.kind, m.Name, f.name))
			return
		}

		if f.oneof > 0 {
			// Setting a field of a oneof clears the field that was set before.
			if previous := s.oneofFields[f.oneof-1] - 1; previous >= 0 && previous != index {
				fields[previous] = occurrenceList{}
			}
			s.oneofFields[f.oneof-1] = index + 1
		}
		if filter == nil || filter.selected[index] {
			s.add(&fields[index], o, f.repeated || f.message != nil)
		}
	}
}

// fieldIndex returns the index of the field with a number, or -1 if the message has no such field.
func (m *Message) fieldIndex(number protowire.Number) int32 {
	if int(number) < len(m.lowNumbers) {
		return m.lowNumbers[number] - 1
	}
	return m.highNumbers[number] - 1
}

func (f *field) mayBePackedAs(wire protowire.Type) bool {
	return f.repeated && wire == protowire.BytesType && f.message == nil
}

// add appends an occurrence to a list. Unless keepsAll is set, the occurrence replaces any earlier one.
func (s *scanner) add(list *occurrenceList, o occurrence, keepsAll bool) {
	index := int32(len(s.occurrences))
	switch {
	case list.empty():
		s.occurrences = append(s.occurrences, o)
		*list = occurrenceList{first: index, last: index}
	case keepsAll:
		s.occurrences = append(s.occurrences, o)
		s.occurrences[list.last].next = index
		list.last = index
	default:
		s.occurrences[list.last] = o
	}
}
