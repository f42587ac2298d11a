package udf

import (
	"encoding/json"
	"math"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/sessionizer/sessionizer/internal/base/timetext"
	"github.com/sessionizer/sessionizer/internal/data/value"
)

func nested(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }

// Each case has a result, and either the JSON of its value or a part of its error.
var resultCases = []struct {
	result value.Value
	want   string
}{
	{value.Value{Bits: 1, Text: "x"}, "null"},
	{value.Value{Kind: value.KindBool, Bits: 7, Text: "x"}, "true"},
	{value.Value{Kind: value.KindInt, Bits: 7, Text: "x"}, "7"},
	{value.Value{Kind: value.KindFloat, Bits: 7, Text: "-1.50"}, "-1.50"},
	{value.Value{Kind: value.KindFloat, Text: `"1"`}, "not a JSON number"},
	{value.Value{Kind: value.KindFloat, Text: "1 "}, "not a JSON number"},
	{value.Value{Kind: value.KindFloat, Text: "1,2"}, "not a JSON number"},
	{value.Value{Kind: value.KindFloat, Bits: int64(math.Float64bits(math.NaN()))}, "NaN"},
	{value.Value{Kind: value.KindFloat, Bits: int64(math.Float64bits(math.Inf(1)))}, "infinite"},
	{value.String("\xed\xa0"), "not UTF-8"},
	{value.String("\xed\xa0\x80\uFFFD"), "\"\\ud800\uFFFD\""},
	{value.Value{Kind: value.KindTime, Bits: timetext.Latest + 1}, "outside the years"},
	{value.Interval(math.MinInt64), "an interval of over"},
	{value.JSON(" {\"a b\" :\n[1, 2]} "), `{"a b":[1,2]}`},
	{value.JSON(""), "invalid JSON"},
	{value.JSON("{}{}"), "invalid JSON"},
	{value.JSON("12"), "not an object or an array"},
	{value.JSON("[\"\xff\"]"), "not UTF-8"},
	{value.JSON(nested(256)), nested(256)},
	{value.JSON(nested(257)), "more than 256 levels"},
	{value.JSON(`["\"` + nested(300) + `"]`), `["\"` + nested(300) + `"]`},
	{value.Value{Kind: 9}, "unknown kind 9"},
	{value.Value{Kind: kindError, Text: "a\u202e\tb"}, "failed: a  b"},
}

func TestResultsAreChecked(t *testing.T) {
	for _, c := range resultCases {
		results := appendValue(nil, value.Int(1))
		results = appendValue(results, c.result)
		out := columnOf()
		done, err := new(decoder).decode(results, value.KindNull, out)

		if err == nil {
			if got := out.At(1).AppendJSON(nil); string(got) != c.want {
				t.Errorf("%#v gave %s, want %s", c.result, got, c.want)
			}
		} else if done != 1 || out.Len() != 1 || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%#v gave %d rows and %v, want %s", c.result, done, err, c.want)
		}
	}
}

func TestResultsMustBeWholeAndNoMoreThanTheRows(t *testing.T) {
	one := string(appendValue(nil, value.String("abc")))
	for results, want := range map[string]string{
		"":                           "no result",
		one + one + one:              "more results",
		one + one[:5]:                "cut short",
		one[:len(one)-1]:             "cut short",
		one[:9] + "\xff\xff\xff\xff": "cut short",
	} {
		if err := checkFraming([]byte(results), 2); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", results, err, want)
		}
	}
}

func FuzzResults(f *testing.F) {
	for _, c := range resultCases {
		f.Add(appendValue(nil, c.result), uint8(0))
	}
	f.Fuzz(func(t *testing.T, results []byte, kind uint8) {
		const rows = 4
		if checkFraming(results, rows) != nil {
			return
		}
		out := columnOf()
		declared := value.Kind(int(kind) % len(kindNames))
		done, err := new(decoder).decode(results, declared, out)
		if done != out.Len() || done > rows || done == 0 && err == nil {
			t.Fatalf("%d rows are done and %d appended, with the error %v", done, out.Len(), err)
		}
		if err != nil {
			text := err.Error()
			isPrintable := utf8.ValidString(text) && !strings.ContainsFunc(text, unicode.IsControl)
			if len(text) > 2*maxMessageBytes || !isPrintable {
				t.Errorf("the error is %q", text)
			}
		}
		for row := range done {
			v := out.At(row)
			text := v.AppendJSON(nil)
			hasDeclaredKind := v.IsNull() || declared == value.KindNull || v.Kind == declared
			if !json.Valid(text) || !utf8.Valid(text) || !hasDeclaredKind {
				t.Errorf("%#v passed as %s", v, kindNames[declared])
			}
		}
	})
}
