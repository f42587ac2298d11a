package format_test

import (
	"bytes"
	"slices"
	"testing"

	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/format/formattest"
)

func pathOf(text string) format.Path { return formattest.Fields(text)[0].Path }

// Checkpoints store these spellings.
func TestFieldsAreSpeltAsInAQuery(t *testing.T) {
	for want, f := range map[string]format.Field{
		`a[0].b_1`:        {Path: pathOf("a.0.b_1")},
		`"_key"."a""b"`:   {Path: format.Path{{Name: "_key"}, {Name: `a"b`}}},
		`"true"`:          {Path: pathOf("true")},
		`HAS(a)`:          {Path: pathOf("a"), Presence: true},
		`_key.id`:         {Part: format.FromKey, Path: pathOf("id")},
		`_key[1]`:         {Part: format.FromKey, Path: pathOf("1")},
		`item.id`:         {Part: format.FromElement, Array: "item", Path: pathOf("id")},
		`_offset`:         {Part: format.FromOffset},
		`header('it''s')`: {Part: format.FromHeader, Header: "it's"},
		`bytes of _key`:   {Part: format.FromKeyBytes},
		`*`:               {Part: format.FromRecord},
	} {
		if got := f.String(); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestAPathThatIsSelectedTwiceHasOneCapture(t *testing.T) {
	s := format.NewSelection()
	got := []int{s.Add(pathOf("a.b"), 0), s.Add(pathOf("a"), 1), s.Add(pathOf("a.b"), 2)}
	if !slices.Equal(got, []int{0, 1, 0}) {
		t.Errorf("the captures are %v", got)
	}
	if s.Wanted() || !s.Enters() || !s.Members["a"].Wanted() || s.Members["other"].Enters() {
		t.Errorf("the selection is %+v", s)
	}
}

func TestSetAllAndEnterTakeTheLastOfTwoMembers(t *testing.T) {
	object := value.JSON(`{"a":{"x":1,"y":2},"s":"}\",","\u0061":{"y":[3,"\ud83d\ude00"]}}`)
	for path, want := range map[string]string{
		"a.x":   "null",
		"a.y.0": "3",
		"a.y.1": `"😀"`,
		"a.y.2": "null",
		"a.0":   "null",
		"s":     `"}\","`,
	} {
		s := format.NewSelection()
		s.Add(pathOf(path), 0)
		row := format.NewRow(1, nil)
		row.SetAll(s, object)

		entered := object
		for _, step := range pathOf(path) {
			entered = format.Enter(entered, step)
		}
		if got := row.Values[0]; string(got.AppendJSON(nil)) != want || entered != got {
			t.Errorf("%s is %v by SetAll and %v by Enter, want %s", path, got, entered, want)
		}
	}
}

func TestSkipPlainStopsAtEverySpecialByte(t *testing.T) {
	for c := range 256 {
		isSpecial := c < ' ' || c >= 0x80 || c == '"' || c == '\\'
		for at := range 20 {
			data := bytes.Repeat([]byte{'#'}, 20)
			data[at] = byte(c)
			want := len(data)
			if isSpecial {
				want = at
			}
			if got := format.SkipPlain(data, 0); got != want {
				t.Fatalf("%q gave %d, want %d", data, got, want)
			}
		}
	}
}

func TestDecimalsKeepEveryDigit(t *testing.T) {
	for _, c := range []struct {
		unscaled string
		scale    int
		want     string
	}{
		{"\x04\xce", 2, "12.30"},
		{"\xff", 4, "-0.0001"},
		{"\x05", -2, "500"},
		{"\x00", -2, "0"},
	} {
		v, ok := new(format.Row).Decimal([]byte(c.unscaled), c.scale)
		if got := string(v.AppendJSON(nil)); got != c.want || !ok {
			t.Errorf("%x at scale %d gave %s, want %s", c.unscaled, c.scale, got, c.want)
		}
	}
}

func TestADeclaredDecimalIsNotRoundedToItsNeighbour(t *testing.T) {
	for text, wantFits := range map[string]bool{"0.1": true, "9007199254740992": true, "9007199254740993": false} {
		if _, err := format.DecimalType.Read(&format.Datum{Value: value.JSON(text)}); (err == nil) != wantFits {
			t.Errorf("%s gave %v", text, err)
		}
	}
}

func TestTypesAreFoundByNameBeforeAlias(t *testing.T) {
	object := format.ObjectOf(
		format.Member{Name: "a", Type: format.ArrayOf(format.TypeOf(value.KindInt)), Aliases: []string{"b", "old"}},
		format.Member{Name: "b", Type: format.TypeOf(value.KindString)},
	)
	for path, want := range map[string]string{"old.0": "int", "b": "string", "a.x": "?", "other": "?"} {
		if got := formattest.Spell(object.At(pathOf(path)...)); got != want {
			t.Errorf("%s has the type %s, want %s", path, got, want)
		}
	}
	if !object.Known() || format.ObjectOf(formattest.Member("a", format.ArrayOf(nil))).Known() {
		t.Error("a type is known only if all its parts are")
	}
}

func TestNullTextIsATombstone(t *testing.T) {
	encoder := format.TextEncoder{Type: format.ObjectOf(formattest.Member("line", nil))}
	if got, err := formattest.Encode(encoder, `{"line":"a\n","n":1}`); string(got) != "a\n" || err != nil {
		t.Errorf("a string gave %q, %v", got, err)
	}
	if got, err := formattest.Encode(encoder, `{"line":null}`); got != nil || err != nil {
		t.Errorf("null gave %q, %v", got, err)
	}
}

func TestAColumnIsTheSameTextAsItsJSONIs(t *testing.T) {
	formattest.ExpectSameAsFromJSON(t, format.TextEncoder{Type: formattest.RandomResultType()})
}
