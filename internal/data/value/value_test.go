package value_test

import (
	"encoding/json"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/base/timetext"
	"github.com/sessionizer/sessionizer/internal/data/value"
)

const march1 = 1772359200 * timetext.Second // 2026-03-01T10:00:00Z

func TestValuesPrintAsTextAndAsJSON(t *testing.T) {
	for _, c := range []struct {
		v          value.Value
		text, json string
	}{
		{value.Null, "", "null"},
		{value.Bool(true), "true", "true"},
		{value.Int(-7), "-7", "-7"},
		{value.Float(0.1), "0.1", "0.1"},
		{value.Float(math.Copysign(0, -1)), "0", "0"},
		{value.Float(1e21), "1e+21", "1e+21"},
		{value.Float(math.NaN()), "", "null"},
		{value.FromJSONNumber("1.50"), "1.50", "1.50"},
		{value.Time(march1 + 500_000), "2026-03-01T10:00:00.5Z", `"2026-03-01T10:00:00.5Z"`},
		{value.Time(timetext.Latest + 1), "", "null"},
		{value.Interval(1_500_000), "1.5", "1.5"},
		{value.String("é\"\\\n\x01"), "é\"\\\n\x01", `"é\"\\\n\u0001"`},
		{value.String("\xed\xa0\x80"), "\xed\xa0\x80", `"\ud800"`},
		{value.JSON(`{"a":1}`), `{"a":1}`, `{"a":1}`},
	} {
		if got := c.v.String(); got != c.text {
			t.Errorf("%#v has the text %q, want %q", c.v, got, c.text)
		}
		if got := string(c.v.AppendJSON(nil)); got != c.json {
			t.Errorf("%#v has the JSON %s, want %s", c.v, got, c.json)
		}
	}
}

func TestQuotedTextReadsBackAsJSON(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	pieces := []string{"a", `"`, `\`, "\x00", "\x1f", "\x7f", "\t", "\r", "é", "😀", "\u2028", "\xff"}
	for range 2000 {
		var text string
		for range random.IntN(8) {
			text += pieces[random.IntN(len(pieces))]
		}

		var got string
		quoted := value.AppendQuoted(nil, text)
		err := json.Unmarshal(quoted, &got)
		if want := strings.ReplaceAll(text, "\xff", value.Replacement); err != nil || got != want {
			t.Fatalf("%q is quoted as %s, which reads as %q, %v", text, quoted, got, err)
		}
	}
}

func TestNumbersAreReadWithTheirDigits(t *testing.T) {
	for _, c := range []struct {
		text  string
		kind  value.Kind
		json  string
		exact bool
	}{
		{" 007 ", value.KindInt, "7", true},
		{"1.50", value.KindFloat, "1.50", true},
		{"+.5", value.KindFloat, "0.5", true},
		{"1e3", value.KindFloat, "1e3", true},
		{"9223372036854775808", value.KindFloat, "9223372036854775808", true},
		{"1e300", value.KindFloat, "1e+300", false},
		{"1e999", value.KindNull, "null", false},
		{"0x10", value.KindNull, "null", false},
		{"Inf", value.KindNull, "null", false},
		{"", value.KindNull, "null", false},
	} {
		v := value.ParseNumber(c.text)
		_, exact := v.Decimal()
		if got := string(v.AppendJSON(nil)); v.Kind != c.kind || got != c.json || exact != c.exact {
			t.Errorf("%q reads as kind %d, %s, exact %v; want %+v", c.text, v.Kind, got, exact, c)
		}
	}
}

func TestIntegerRoundsHalfAwayFromZero(t *testing.T) {
	for v, want := range map[value.Value]int64{
		value.String("2.5"):       3,
		value.Float(-2.5):         -3,
		value.Bool(true):          1,
		value.Interval(1_499_999): 1,
	} {
		if got, ok := v.Integer(); !ok || got != want {
			t.Errorf("%v gives %d, %v; want %d", v, got, ok, want)
		}
	}
	for _, v := range []value.Value{value.Null, value.String("x"), value.Float(1 << 63), value.String("1e19")} {
		if got, ok := v.Integer(); ok {
			t.Errorf("%v gives %d", v, got)
		}
	}
}

func TestTruthReadsWordsAndNumbers(t *testing.T) {
	for v, want := range map[value.Value]value.Value{
		value.String("TRUE"):  value.Bool(true),
		value.String("False"): value.Bool(false),
		value.String("0.0"):   value.Bool(false),
		value.Int(-1):         value.Bool(true),
		value.String("yes"):   value.Null,
		value.Null:            value.Null,
	} {
		if got := v.Truth(); got != want || v.IsTrue() != (want == value.Bool(true)) {
			t.Errorf("%q has the truth %q, want %q", v, got, want)
		}
	}
}

func TestComparisonsCoerceStrings(t *testing.T) {
	text := value.String
	for _, c := range []struct {
		a, b  value.Value
		order int
		equal bool
	}{
		{text("9"), text("10"), -1, false},
		{text("9x"), text("10"), 1, false},
		{text("007"), text("7"), 0, false},
		{text("007"), value.Int(7), 0, true},
		{text("true"), value.Bool(true), 0, true},
		{text("2026-03-01T11:00:00+01:00"), text("2026-03-01T10:00:00Z"), 0, true},
		{text("2026-03-01"), value.Time(march1), -1, false},
		{value.JSON("[2026,3,1,10,0]"), value.Time(march1), 0, true},
		{value.Interval(timetext.Minute), value.Int(60), 0, true},
		{value.Interval(timetext.Minute), text("5m"), -1, false},
		{value.Int(1<<53 + 1), value.Float(1 << 53), 1, false},
		{value.Int(math.MaxInt64), value.Float(1 << 63), -1, false},
		{value.ParseNumber("0.1"), value.Float(0.1), 0, true},
		{value.ParseNumber("0.10000000000000000001"), value.ParseNumber("0.1"), 1, false},
	} {
		order, ok := value.Compare(c.a, c.b)
		reversed, _ := value.Compare(c.b, c.a)
		if !ok || order != c.order || reversed != -c.order {
			t.Errorf("%v and %v compare as %d and %d, %v; want %d", c.a, c.b, order, reversed, ok, c.order)
		}
		if value.Equal(c.a, c.b) != c.equal || value.Equal(c.b, c.a) != c.equal {
			t.Errorf("the equality of %v and %v is not %v", c.a, c.b, c.equal)
		}
	}

	for _, other := range []value.Value{text("x"), value.JSON("[1]")} {
		if _, ok := value.Compare(value.Int(1), other); ok {
			t.Errorf("1 and %v have an order", other)
		}
	}
}

func TestADifferenceOfEpochNumbersIsANumberAndALength(t *testing.T) {
	elapsed := value.Int(-1500).In(value.InMilliseconds, new([]byte))
	if elapsed.Unit() != value.InMilliseconds || elapsed.Number() != value.Int(-1500) {
		t.Errorf("%#v is not -1500 milliseconds", elapsed)
	}
	if !value.Equal(elapsed, value.Int(-1500)) || !value.Equal(elapsed, value.Interval(-1_500_000)) {
		t.Errorf("%#v does not equal both its number and its length", elapsed)
	}
	if _, exact := value.Float(0.1).In(value.InMilliseconds, new([]byte)).Decimal(); exact {
		t.Error("a unit has made an inexact number exact")
	}
}

func TestBytesThatAreNotUTF8AreFlagged(t *testing.T) {
	if v := value.FromUTF8("a\xffb"); v.Text != "a\ufffdb" || !v.IsRepaired() {
		t.Errorf("broken text gives %#v", v)
	}
	if value.FromUTF8("a\ufffdb").IsRepaired() || value.Int(1).IsRepaired() {
		t.Error("a value that has lost nothing counts as repaired")
	}

	binary := value.FromBytes("\x80\x12")
	if binary.Text != "8012" || !binary.IsBinary() || binary.Raw().Text != "\x80\x12" {
		t.Errorf("a binary key gives %#v", binary)
	}
	if binary.IsNumeric() {
		t.Error("the hexadecimal of a binary key reads as a number")
	}

	if !value.ValidWithSurrogates("a\xed\xa0\x80") || value.ValidWithSurrogates("a\xed\xa0") {
		t.Error("ValidWithSurrogates does not tell half a surrogate pair from broken text")
	}
}

func TestAKeyGivesItsValueBack(t *testing.T) {
	for _, v := range []value.Value{
		value.Null, value.Bool(false), value.Bool(true), value.Int(math.MinInt64), value.FromJSONNumber("1.50"),
		value.String(""), value.String("42"), value.FromBytes("\xff\x00"), value.Time(march1 + 1),
		value.Interval(-1_000_001), value.JSON(`[1]`),
	} {
		if got := value.FromKey(v.Kind, string(v.AppendKey(nil))); got != v {
			t.Errorf("%#v comes back as %#v", v, got)
		}
	}
}

func TestATagHoldsAnyKindWithAnyMarks(t *testing.T) {
	for kind := range value.LastKind + 1 {
		for _, marks := range []value.Marks{0, value.Capped, value.Lacking, value.AllMarks} {
			tag := value.Marked{Value: value.Value{Kind: kind}, Marks: marks}.Tag()
			if gotKind, gotMarks := value.SplitTag(tag); gotKind != kind || gotMarks != marks {
				t.Errorf("kind %d with marks %#x comes back as %d with %#x", kind, marks, gotKind, gotMarks)
			}
		}
	}
}

func TestADateWithSlashesIsATimestamp(t *testing.T) {
	for text, want := range map[string]bool{"2024/3/1 9:05": true, "2024/03/01": true, "2024/03-01": false} {
		if got := value.String(text).IsTimestamp(); got != want {
			t.Errorf("%q is a timestamp: %t, want %t", text, got, want)
		}
	}
}
