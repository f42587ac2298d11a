package formattest

import (
	"testing"

	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
)

// ResultType is the type of a result that has a member of each common kind.
var ResultType = format.ObjectOf(
	Member("n", format.TypeOf(value.KindInt)),
	Member("x", format.TypeOf(value.KindFloat)),
	Member("ok", format.TypeOf(value.KindBool)),
	Member("s", format.TypeOf(value.KindString)),
	Member("window", format.WindowType),
	Member("ns", format.ArrayOf(format.TypeOf(value.KindInt))),
)

// Member returns a member that has no aliases.
func Member(name string, t *format.Type) format.Member { return format.Member{Name: name, Type: t} }

// Encode returns the record for a JSON object.
func Encode(e format.Encoder, object string) ([]byte, error) {
	return format.NewValueEncoder(e, "", nil).Encode(value.JSON(object))
}

// ExpectMismatches checks the errors that an encoder of ResultType gives for objects which do not fit that type.
func ExpectMismatches(t *testing.T, e format.Encoder) {
	t.Helper()
	for object, want := range map[string]string{
		`{"n":1.5}`:                 "in n, 1.5 is not an integer of 64 bits",
		`{"n":9223372036854775808}`: "in n, 9223372036854775808 is not an integer of 64 bits",
		`{"x":"1"}`:                 `in x, "1" is not a number`,
		`{"ok":1}`:                  "in ok, 1 is not a boolean",
		`{"window":[]}`:             "in window, [] is not an object",
		`{"window":{"end":"soon"}}`: `in window, in end, "soon" is not a time`,
		`{"ns":{}}`:                 "in ns, {} is not an array",
		`{"ns":[1,true]}`:           "in ns, true is not an integer of 64 bits",
		`{"other":1}`:               `the schema has no member "other"`,
	} {
		if _, err := Encode(e, object); err == nil || err.Error() != want {
			t.Errorf("%s gave %v, want %s", object, err, want)
		}
	}
}
