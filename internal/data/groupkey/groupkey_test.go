package groupkey_test

import (
	"encoding/hex"
	"testing"

	"github.com/sessionizer/sessionizer/internal/base/timetext"
	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/groupkey"
	"github.com/sessionizer/sessionizer/internal/data/value"
)

type key = []value.Value

// load returns a batch with a row for each key. All the keys must have the same number of parts.
func load(keys ...key) *groupkey.Batch {
	columns := column.New(len(keys[0]))
	var parts []*column.Column
	for i := range columns {
		for _, k := range keys {
			columns[i].Append(k[i])
		}
		parts = append(parts, &columns[i])
	}

	batch := &groupkey.Batch{NullIsGroup: true}
	batch.Load(parts, len(keys))
	return batch
}

// Checkpoints and shuffle partitions depend on these bytes, so the literals must never change.
var storedKeys = []struct {
	parts                    key
	encoded, kinds, kafkaKey string
}{
	{key{}, "", "", "[]"},
	{key{value.String("ann")}, "ann", "\x04", "ann"},
	{key{value.String("")}, "", "\x04", ""},
	{key{value.String("42")}, "42", "\x04", "42"},
	{key{value.Int(42)}, "42", "\x02", "42"},
	{key{value.FromJSONNumber("1.50")}, "1.50", "\x03", "1.50"},
	{key{value.Formatted("1,50", ',')}, "1,50", "\x44", "1,50"},
	{key{value.Int(4), value.Formatted("1,234", '.')}, "\x024\x061,234", "\x02\x34", `["4","1,234"]`},
	{key{value.Bool(true)}, "true", "\x01", "true"},
	{key{value.Time(1500)}, "1970-01-01T00:00:00.0015Z", "\x05", "1970-01-01T00:00:00.0015Z"},
	{key{value.Null}, "\xff\x00null", "\x00", "null"},
	{key{value.FromBytes("\xfe\x01")}, "\xfe\x01", "\x04", "\xfe\x01"},
	{key{value.String("a"), value.Int(7)}, "\x02a\x027", "\x04\x02", `["a","7"]`},
	{key{value.Null, value.String("")}, "\x00\x01", "\x00\x04", `[null,""]`},
	{key{value.FromBytes("\xfe"), value.JSON(`["x"]`)}, "\x02\xfe\x06[\"x\"]", "\x04\x07", `["fe","[\"x\"]"]`},
}

func TestKeysKeepTheirBytesAndGiveTheirPartsBack(t *testing.T) {
	for _, c := range storedKeys {
		batch := load(c.parts)
		layout := groupkey.Layout(len(c.parts))
		stored := c.encoded + c.kinds
		if batch.EncodedKey(0) != c.encoded || batch.Stored(0) != stored {
			t.Errorf("%q is stored as %q, want %q", c.parts, batch.Stored(0), stored)
		}
		if !layout.IsValid(stored) || layout.EncodedKey(stored) != c.encoded {
			t.Errorf("%q is not read as the key %q", stored, c.encoded)
		}
		if got := string(layout.AppendText(nil, c.encoded)); got != c.kafkaKey {
			t.Errorf("%q has the Kafka key %q, want %q", c.parts, got, c.kafkaKey)
		}

		columns := column.New(len(c.parts))
		layout.AppendParts(columns, stored)
		for i, want := range c.parts {
			if got := columns[i].At(0); got != want {
				t.Errorf("part %d of %q comes back as %#v", i, c.parts, got)
			}
		}
	}
}

// Consumers deduplicate by _id, so the literals must never change.
func TestASubkeyIsEncodedAsAKeyOfItsPartsIs(t *testing.T) {
	whole := key{value.String("a"), value.Null, value.String(""), value.Int(42), value.FromBytes("\xff")}
	for _, parts := range [][]int{{0}, {1}, {2}, {3}, {4}, {3, 0}, {1, 2, 4}} {
		var chosen key
		for _, index := range parts {
			chosen = append(chosen, whole[index])
		}
		got := groupkey.Layout(len(whole)).AppendSubkey(nil, load(whole).EncodedKey(0), parts)
		if want := load(chosen).EncodedKey(0); string(got) != want {
			t.Errorf("the parts %v give %q, want %q", parts, got, want)
		}
	}
}

func TestWindowIDsKeepTheirValues(t *testing.T) {
	for _, c := range []struct {
		encodedKey string
		start      int64
		number     uint64
		want       string
	}{
		{"0", 81 * timetext.Second, 0, "1f22d2ed33f1d5eea7ffb2df69fa7d54"},
		{"0", 81 * timetext.Second, 2, "8754a997df78e99482937703eaa99f13"},
		{"\x02a\x027", -1, 0, "59b6b6da60810d36299ee3b486dc47bc"},
	} {
		id := groupkey.WindowID(c.encodedKey, c.start, c.number)
		if got := hex.EncodeToString(id[:]); got != c.want {
			t.Errorf("%+v has the id %s", c, got)
		}
	}
}

func TestOddKeysAreFound(t *testing.T) {
	text := value.String
	for _, c := range []struct {
		parts                                      key
		isNull, isBlank, isPlaceholder, isRepaired bool
	}{
		{parts: key{text("ann")}},
		{parts: key{text("nail")}},
		{parts: key{value.Null}, isNull: true, isBlank: true},
		{parts: key{value.Null, text("")}, isBlank: true},
		{parts: key{value.Null, text("ann")}},
		{parts: key{text("UNDEFINED")}, isPlaceholder: true},
		{parts: key{text("00000000-0000-0000-0000-000000000000")}, isPlaceholder: true},
		{parts: key{value.Int(0)}, isPlaceholder: true},
		{parts: key{text("ann"), value.Int(0)}},
		{parts: key{text("ann"), text("n/a")}, isPlaceholder: true},
		{parts: key{value.FromUTF8("a\xff")}, isRepaired: true},
	} {
		batch := load(c.parts)
		if batch.IsNull(0) != c.isNull || batch.IsBlank(0) != c.isBlank {
			t.Errorf("%+v: IsNull is %v, and IsBlank is %v", c, batch.IsNull(0), batch.IsBlank(0))
		}
		if got := batch.Placeholder(0); got.IsNull() == c.isPlaceholder {
			t.Errorf("%+v has the placeholder %q", c, got)
		}
		if got := batch.Repaired(0); got.IsNull() == c.isRepaired || batch.IsIntact() == c.isRepaired {
			t.Errorf("%+v has the repaired part %q, and IsIntact is %v", c, got, batch.IsIntact())
		}
		if (c.isBlank || c.isPlaceholder) && batch.IsOrdinary() {
			t.Errorf("%+v counts as ordinary", c)
		}
	}

	if !load(key{text("ann")}, key{value.Int(7)}).IsOrdinary() {
		t.Error("plain keys do not count as ordinary")
	}
}

var malformedKeys = []string{
	"",
	"\x02a\x04\x04",         // a part is missing
	"\x02a\x09b\x04\x04",    // a part runs past the end
	"\x02a\x02bc\x04\x04",   // bytes follow the last part
	"\x02a\x02b\x04\x7f",    // a kind is unknown
	"\x02a\x027\x04\x42",    // an integer has the flag of a string
	"\x02a\x80\x80\x04\x04", // a length does not end
	"\x00\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01\x00\x04", // a length overflows an int
}

func TestMalformedKeysAreNotValid(t *testing.T) {
	for _, stored := range malformedKeys {
		if groupkey.Layout(2).IsValid(stored) {
			t.Errorf("%q counts as a key of two parts", stored)
		}
	}
}

func FuzzReadingAKeyNeverPanics(f *testing.F) {
	for _, c := range storedKeys {
		f.Add(uint8(len(c.parts)), c.encoded+c.kinds)
	}
	for _, stored := range malformedKeys {
		f.Add(uint8(2), stored)
	}

	f.Fuzz(func(t *testing.T, parts uint8, stored string) {
		layout := groupkey.Layout(parts)
		if len(stored) < int(parts) {
			if layout.IsValid(stored) {
				t.Fatal("a key without its kinds counts as valid")
			}
			return
		}
		layout.IsValid(stored)
		layout.AppendText(nil, layout.EncodedKey(stored))
		layout.AppendParts(column.New(int(parts)), stored)
	})
}
