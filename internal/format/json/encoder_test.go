package json_test

import (
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/format/formattest"
	"github.com/sessionizer/sessionizer/internal/format/json"
)

func oneRow(values ...value.Value) (columns []*column.Column) {
	for _, v := range values {
		c := &column.New(1)[0]
		c.Append(v)
		columns = append(columns, c)
	}
	return columns
}

func TestAResultHasItsColumnsAndThenItsStamp(t *testing.T) {
	encoder := json.NewResultEncoder([]string{"n", `a"b`})
	stamp := &format.Stamp{End: 1e6, ID: format.ID{0xab}, Time: 2e6, HasWindow: true, HasID: true}
	pane := format.Pane{Index: 3, Timing: "late", Replaces: []format.ID{{1}, {2}}}
	zeros := strings.Repeat("00", 15)
	wantPane := `"_pane":{"index":3,"timing":"late","replaces":["01` + zeros + `","02` + zeros + `"]}}`
	want := `{"n":1,"a\"b":null,"window":{"start":"1970-01-01T00:00:00Z","end":"1970-01-01T00:00:01Z"},` +
		`"_id":"ab` + zeros + `","_timestamp":"1970-01-01T00:00:02Z",` + wantPane

	if got := encoder.Append(nil, oneRow(value.Int(1), value.Null), 0, stamp, pane); string(got) != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if got := json.AppendRetraction(nil, pane); string(got) != "{"+wantPane {
		t.Errorf("the retraction is %s", got)
	}
}

func TestColumnsReplaceTheMembersOfAWholeRecord(t *testing.T) {
	columns := oneRow(value.JSON(`{"a":[1],"\u006e":2,"_timestamp":3}`), value.Int(4))
	got := json.NewResultEncoder([]string{"", "n"}).Append(nil, columns, 0, &format.Stamp{}, format.Pane{})
	if want := `{"a":[1],"n":4,"_timestamp":"1970-01-01T00:00:00Z"}`; string(got) != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestAJSONSchemaIsClosedUnlessMembersAreUnknown(t *testing.T) {
	times := format.ArrayOf(format.TypeOf(value.KindTime))
	object := format.ObjectOf(formattest.Member("ts", times), formattest.Member("x", nil))
	const start = `{"$schema":"http://json-schema.org/draft-07/schema#","type":"object","properties":{` +
		`"ts":{"type":["array","null"],"items":{"type":["string","null"],"format":"date-time"}},"x":{}}`

	for encoder, want := range map[json.PlainEncoder]string{
		{}:                         "",
		{Type: object}:             start + `,"additionalProperties":false}`,
		{Type: object, Open: true}: start + "}",
	} {
		if got := encoder.Schema(); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
