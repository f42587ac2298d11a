package resultfile

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/format/recordfile"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

// anyColumns declares no column, as if the query were SELECT * and results had no _timestamp.
var anyColumns = Columns{Type: format.ObjectOf()}

var sessionColumns = Columns{Star: -1, Type: format.ObjectOf(
	format.Member{Name: "user"},
	format.Member{Name: "events", Type: format.TypeOf(value.KindInt)},
	format.Member{Name: "window", Type: format.WindowType},
)}

// write writes results in pieces that ignore their lines, and returns the file's path.
func write(t *testing.T, name string, columns Columns, results ...string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	file, err := Create(path, columns)
	testbed.Must(t, err)
	defer file.Discard()
	for _, result := range results {
		_, err := io.WriteString(file, result[:1])
		testbed.Must(t, err)
		_, err = io.WriteString(file, result[1:]+"\n")
		testbed.Must(t, err)
	}
	testbed.Must(t, file.Commit())
	return path
}

func TestTextFiles(t *testing.T) {
	const session = `{"user":"a,\"b","events":-2,"window":{"start":"2026-03-01T10:00:00Z","end":"2026-03-01T10:30:00Z"}}`
	star := Columns{Star: 1, Type: format.ObjectOf(format.Member{Name: "first"}, format.Member{Name: "last"})}
	for _, c := range []struct {
		name    string
		columns Columns
		results []string
		want    string
	}{
		{"a.jsonl", sessionColumns, []string{session}, session + "\n"},
		{"a.NDJSON.gz", sessionColumns, []string{session}, session + "\n"},
		{"none.csv", sessionColumns, nil, "user,events,window.start,window.end\n"},
		{"a.csv.gz", sessionColumns, []string{session, `{"_pane":{"index":1}}`},
			"user,events,window.start,window.end,_pane\n" +
				`"a,""b",-2,2026-03-01T10:00:00Z,2026-03-01T10:30:00Z,` + "\n" + `,,,,"{""index"":1}"` + "\n"},
		{"a.tsv", anyColumns, []string{`{"a":"x\ty","b":"","c":null,"d":[1]}`}, "a\tb\tc\td\n\"x\ty\"\t\"\"\t\t[1]\n"},
		{"star.csv", star, []string{`{"first":1,"a":2,"last":3}`, `{"first":4,"b":5,"last":6}`},
			"first,a,b,last\n1,2,,3\n4,,5,6\n"},
		{"names.csv", anyColumns, []string{`{"=a":1,"'=a":2,"":3}`}, "'=a,'=a_2,column_2\n1,2,3\n"},
	} {
		file, err := os.Open(write(t, c.name, c.columns, c.results...))
		testbed.Must(t, err)
		text, err := recordfile.OpenText(file)
		testbed.Must(t, err)
		got, err := io.ReadAll(text)
		testbed.Must(t, errors.Join(err, file.Close()))
		if string(got) != c.want {
			t.Errorf("%s has\n%s\nand not\n%s", c.name, got, c.want)
		}
	}
}

func TestTextNeverBecomesAFormula(t *testing.T) {
	for _, text := range []string{
		"=1+1", "+1", "-1+1", "-A1", "@SUM(A1)", "\t1", "\r1", " =1", "\u200b=1", "＝1", "-", "-1e", `"=1"`,
	} {
		if got := disarm(text); got != "'"+text {
			t.Errorf("%q becomes %q", text, got)
		}
	}
	for _, text := range []string{"", " ", "-1", "-1.50", "-1,50", "-1e-7", "a=1", "'a", "1-2", "a; b;\n"} {
		if got := disarm(text); got != text {
			t.Errorf("%q becomes %q", text, got)
		}
	}
}

func TestAnotherSeparatorExposesNoFormula(t *testing.T) {
	for result, want := range map[string]string{
		`{"a":1,"b":"x;=1+1;y; @z"}`:   `1,"x;'=1+1;y;' @z"`,
		`{"a":1,"b":"x;\"=1\""}`:       `1,"x;'""=1"""`,
		`{"a":1,"b":"\n=1\r\n+2\t-A"}`: "1,\"'\n'=1\r\n'+2\t'-A\"",
		`{"a":1,"b":["x;=1;y",-2]}`:    `1,"[""x\u003b=1;y"",-2]"`,
		`{"a":-1,"b":"5+A1","c":2}`:    `-1,"5+A1",2`,
	} {
		_, got, _ := strings.Cut(testbed.Content(t, write(t, "a.csv", anyColumns, result)), "\n")
		if got != want+"\n" {
			t.Errorf("%s becomes %q, and not %q", result, got, want)
		}
	}
}

func TestColumnsBeyondTheLimitAreKeptTogether(t *testing.T) {
	var members []string
	for i := range maxFoundColumns + 2 {
		members = append(members, fmt.Sprintf(`"c%d":%[1]d`, i))
	}
	got := testbed.Content(t, write(t, "a.csv", anyColumns, "{"+strings.Join(members, ",")+"}"))
	testbed.Mentions(t, got, ",c999,_rest\n", `,999,"{""c1000"":1000,""c1001"":1001}"`+"\n")
}

func TestAnUnknownEndingIsRefused(t *testing.T) {
	for _, name := range []string{"a", "a.xlsx", "a.gz", "a.parquet.gz"} {
		if _, err := Create(filepath.Join(t.TempDir(), name), anyColumns); !errors.Is(err, ErrUnknownEnding) {
			t.Errorf("%s gives %v", name, err)
		}
	}
}
