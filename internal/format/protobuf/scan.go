package protobuf

import (
	"fmt"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/sessionizer/sessionizer/internal/data/record"
)

// occurrence is one place at which a field is written.
type occurrence struct {
	bits   uint64 // a number, or else where the content starts and ends in the record
	next   int32  // the field's next occurrence
	packed bool
}

func spanning(start, end int) occurrence { return occurrence{bits: uint64(start)<<32 | uint64(end)} }

func (o occurrence) start() int { return int(o.bits >> 32) }

func (o occurrence) end() int { return int(uint32(o.bits)) }

// chain is a field's occurrences, both inclusive, as indexes from 1. A repeated
// field has them all, a message is their merge, and of any other the last counts.
type chain struct{ first, last int32 }

func (c chain) empty() bool { return c.first == 0 }

// scanner finds the fields of the messages in one record.
type scanner struct {
	data   []byte
	found  []occurrence
	chains []chain
	chosen []int32 // for each oneof of the message that is being scanned, its latest field's index plus one
	fault  *record.Rejection

	deepGroups map[int]groupEnd // by where each starts
}

// reset returns the chain of the whole record.
func (s *scanner) reset(data []byte) chain {
	s.data, s.found, s.chains, s.fault = data, append(s.found[:0], occurrence{}, spanning(0, len(data))), s.chains[:0], nil
	s.deepGroups = nil
	return chain{1, 1}
}

func (s *scanner) fail(at int, what string) {
	s.reject(&record.Rejection{Reason: record.InvalidProtobuf, Detail: fmt.Sprintf("%s, at byte %d of the Protobuf", what, at+1)})
}

func (s *scanner) reject(why *record.Rejection) {
	if s.fault == nil {
		s.fault = why
	}
}

// after returns the chain without its first occurrence.
func (s *scanner) after(c chain) chain {
	if c.first == c.last {
		return chain{}
	}
	return chain{s.found[c.first].next, c.last}
}

// bytes returns the content of a chain's last occurrence.
func (s *scanner) bytes(c chain) []byte {
	return s.data[s.found[c.last].start():s.found[c.last].end()]
}

// mark is how much of the scanner's memory is in use.
type mark struct{ found, chains int }

func (s *scanner) mark() mark { return mark{len(s.found), len(s.chains)} }

func (s *scanner) release(m mark) {
	s.found = s.found[:m.found]
	s.chains = s.chains[:m.chains]
}

func (s *scanner) newChains(count int) []chain {
	start := len(s.chains)
	s.chains = slices.Grow(s.chains, count)[:start+count]
	clear(s.chains[start:])
	return s.chains[start:]
}

// scan returns a chain for each field of a message, or for those that a sieve wants if there is one.
func (s *scanner) scan(m *Message, c chain, only *sieve) []chain {
	chains := s.newChains(len(m.fields))
	if m.oneofs > 0 {
		s.chosen = slices.Grow(s.chosen[:0], m.oneofs)[:m.oneofs]
		clear(s.chosen)
	}
	for ; !c.empty() && s.fault == nil; c = s.after(c) {
		s.scanPart(m, s.found[c.first], only, chains)
	}
	return chains
}

func (s *scanner) scanPart(m *Message, part occurrence, only *sieve, chains []chain) {
	data := s.data[:part.end()]
	for at := part.start(); at < len(data); {
		if only != nil {
			at = s.sift(data, at, only.byTag, chains)
			if at == len(data) {
				return
			}
		}
		start := at
		tag, next := varint(data, at)
		number, wire := protowire.DecodeTag(tag)
		var o occurrence
		at = malformed
		if number.IsValid() {
			o, at = s.content(data, next, number, wire, 0)
		}
		if at > len(data) {
			s.fail(start, "a field is malformed or cut short")
			return
		}
		var index int32
		if int(number) < len(m.low) {
			index = m.low[number] - 1
		} else {
			index = m.high[number] - 1
		}
		if index < 0 {
			continue
		}
		f := &m.fields[index]
		o.packed = wire != f.wire
		if o.packed && (!f.repeated || wire != protowire.BytesType || f.message != nil) {
			s.fail(start, fmt.Sprintf("field %d is not written as the type %s, which %s.%s has", number, f.kind, m.Name, f.name))
			return
		}
		if f.oneof > 0 {
			if rival := s.chosen[f.oneof-1] - 1; rival >= 0 && rival != index {
				chains[rival] = chain{}
			}
			s.chosen[f.oneof-1] = index + 1
		}
		if only == nil || only.wanted[index] {
			s.add(&chains[index], o, f.repeated || f.message != nil)
		}
	}
}

func (s *scanner) add(c *chain, o occurrence, keepsAll bool) {
	next := int32(len(s.found))
	switch {
	case c.empty():
		s.found, *c = append(s.found, o), chain{next, next}
	case keepsAll:
		s.found = append(s.found, o)
		s.found[c.last].next, c.last = next, next
	default:
		s.found[c.last] = o
	}
}
