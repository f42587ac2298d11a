package wire_test

import (
	"encoding/binary"
	"errors"
	"testing"

	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/data/wire"
)

// primitives holds one of each primitive. Checkpoints depend on these bytes, so the literals must never change.
var primitives = []struct {
	name    string
	written []byte
	stored  string
	// reads reports whether the reader gives back what was written.
	reads func(*wire.Reader) bool
}{
	{
		name:    "an unsigned number",
		written: binary.AppendUvarint(nil, 300),
		stored:  "\xac\x02",
		reads:   func(r *wire.Reader) bool { return r.Uvarint() == 300 },
	},
	{
		name:    "a signed number",
		written: binary.AppendVarint(nil, -65),
		stored:  "\x81\x01",
		reads:   func(r *wire.Reader) bool { return r.Varint() == -65 },
	},
	{
		name:    "a string",
		written: wire.AppendString(nil, "ab"),
		stored:  "\x02ab",
		reads:   func(r *wire.Reader) bool { return string(r.Bytes()) == "ab" },
	},
	{
		name:    "a float",
		written: wire.AppendFloat(nil, 1.5),
		stored:  "\x00\x00\x00\x00\x00\x00\xf8\x3f",
		reads:   func(r *wire.Reader) bool { return r.Float() == 1.5 },
	},
	{
		name:    "NULL",
		written: wire.AppendValue(nil, value.Null),
		stored:  "\x00",
		reads:   func(r *wire.Reader) bool { return r.Value().IsNull() },
	},
	{
		name:    "a value",
		written: wire.AppendValue(nil, value.FromBytes("\xff")),
		stored:  "\x04\x04\x02ff",
		reads:   func(r *wire.Reader) bool { return r.Value() == value.FromBytes("\xff") },
	},
	{
		name:    "a marked value",
		written: wire.AppendMarked(nil, value.Marked{Value: value.Int(-1), Marks: value.Capped}),
		stored:  "\x12\x01\x00",
		reads: func(r *wire.Reader) bool {
			return r.Marked() == value.Marked{Value: value.Int(-1), Marks: value.Capped}
		},
	},
	{
		name:    "a section",
		written: wire.AppendSection(nil, wire.Sessions, func(dst []byte) []byte { return append(dst, "ab"...) }),
		stored:  "\x03\x02\x00\x00\x00\x00\x00\x00\x00ab",
		reads:   func(r *wire.Reader) bool { return string(r.SectionOf(wire.Sessions)) == "ab" },
	},
}

func TestPrimitivesKeepTheirBytes(t *testing.T) {
	for _, p := range primitives {
		if string(p.written) != p.stored {
			t.Errorf("%s is written as %q, want %q", p.name, p.written, p.stored)
		}
		r := wire.NewStringReader(p.stored)
		if !p.reads(r) || r.End() != nil {
			t.Errorf("%s is not read back: %v", p.name, r.Err())
		}
	}
}

func TestTooFewOrTooManyBytesAreAnError(t *testing.T) {
	for _, p := range primitives {
		for length := range len(p.stored) {
			r := wire.NewStringReader(p.stored[:length])
			p.reads(r)
			if !errors.Is(r.Err(), wire.ErrMalformed) {
				t.Errorf("%s is read from %d of its bytes", p.name, length)
			}
		}

		r := wire.NewStringReader(p.stored + "x")
		p.reads(r)
		if r.Err() != nil || r.End() == nil {
			t.Errorf("End does not notice a byte after %s", p.name)
		}
	}
}

func TestMalformedBytesFailTheReaderForGood(t *testing.T) {
	const huge = "\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01"
	for _, c := range []struct {
		name, stored string
		read         func(*wire.Reader)
	}{
		{"a number beyond 64 bits", "\xff" + huge, func(r *wire.Reader) { r.Uvarint() }},
		{"a huge count", huge, func(r *wire.Reader) { r.Count() }},
		{"a huge string", huge, func(r *wire.Reader) { r.Bytes() }},
		{"a huge section", "\x03" + huge, func(r *wire.Reader) { r.Section() }},
		{"another section", "\x04\x00\x00\x00\x00\x00\x00\x00\x00", func(r *wire.Reader) { r.SectionOf(3) }},
		{"an unknown kind", "\x09\x00\x00", func(r *wire.Reader) { r.Value() }},
		{"an unknown mark on a value", "\x42\x00\x00", func(r *wire.Reader) { r.Marked() }},
		{"an unknown mark", "\x40", func(r *wire.Reader) { r.Marks() }},
		{"a negative length", "", func(r *wire.Reader) { r.Take(-1) }},
	} {
		r := wire.NewStringReader(c.stored + "\x01\x01")
		c.read(r)
		if r.Byte() != 0 || !errors.Is(r.Err(), wire.ErrMalformed) {
			t.Errorf("the reader carries on after %s", c.name)
		}
	}
}
