package protobuf

import (
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/sessionizer/sessionizer/internal/format"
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
	fault  *format.Rejection
}

// reset returns the chain of the whole record.
func (s *scanner) reset(data []byte) chain {
	s.data, s.found, s.chains, s.fault = data, append(s.found[:0], occurrence{}, spanning(0, len(data))), s.chains[:0], nil
	return chain{1, 1}
}

func (s *scanner) fail(at int, what string) {
	s.reject(&format.Rejection{Reason: format.InvalidProtobuf, Detail: fmt.Sprintf("%s, at byte %d of the Protobuf", what, at+1)})
}

func (s *scanner) reject(why *format.Rejection) {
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

func (s *scanner) release(m mark) { s.found, s.chains = s.found[:m.found], s.chains[:m.chains] }

// scan returns a chain for each field of a message, or only for the wanted ones if that is not nil.
func (s *scanner) scan(m *Message, c chain, wanted []bool) []chain {
	s.chains = append(s.chains, make([]chain, len(m.fields))...)
	chains := s.chains[len(s.chains)-len(m.fields):]
	for ; !c.empty() && s.fault == nil; c = s.after(c) {
		s.scanPart(m, s.found[c.first], wanted, chains)
	}
	return chains
}

func (s *scanner) scanPart(m *Message, part occurrence, wanted []bool, chains []chain) {
	data := s.data[:part.end()]
	for at := part.start(); at < len(data); {
		var (
			o            occurrence
			number, wire = protowire.Number(data[at] >> 3), protowire.Type(data[at] & 7)
			start        = at
		)
		if number != 0 && wire == protowire.BytesType && at+1 < len(data) && data[at]|data[at+1] < 0x80 { // the usual case
			at += 2 + int(data[at+1])
			o = spanning(start+2, at)
		} else {
			number, wire, o, at = consume(data, at)
		}
		if at < 0 || at > len(data) {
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
		if o.packed = wire != f.wire; o.packed && (!f.repeated || wire != protowire.BytesType || f.message != nil) {
			s.fail(start, fmt.Sprintf("field %d is not written as a %s, which %s.%s is", number, f.kind, m.Name, f.name))
			return
		}
		for _, rival := range f.rivals {
			chains[rival] = chain{}
		}
		if wanted == nil || wanted[index] {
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

// consume reads the field that starts somewhere. Its end is negative if it is malformed.
func consume(data []byte, at int) (number protowire.Number, wire protowire.Type, o occurrence, end int) {
	number, wire, size := protowire.ConsumeTag(data[at:])
	if size < 0 {
		return 0, 0, o, -1
	}
	var content []byte
	switch at += size; wire {
	case protowire.BytesType:
		content, size = protowire.ConsumeBytes(data[at:])
		o = spanning(at+size-len(content), at+size)
	case protowire.StartGroupType:
		content, size = protowire.ConsumeGroup(number, data[at:])
		o = spanning(at, at+len(content))
	default:
		o.bits, size = consumeNumber(wire, data[at:])
	}
	if size < 0 {
		return 0, 0, o, -1
	}
	return number, wire, o, at + size
}

func consumeNumber(wire protowire.Type, data []byte) (bits uint64, size int) {
	switch wire {
	case protowire.VarintType:
		return protowire.ConsumeVarint(data)
	case protowire.Fixed64Type:
		return protowire.ConsumeFixed64(data)
	case protowire.Fixed32Type:
		bits, size := protowire.ConsumeFixed32(data)
		return uint64(bits), size
	}
	return 0, -1
}
