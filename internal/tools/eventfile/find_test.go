package eventfile_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/testbed"
	"github.com/sessionizer/sessionizer/internal/tools/eventfile"
)

// expectLines reads some paths, and compares a line for each warning, event and bad row, in order.
func expectLines(t *testing.T, paths string, want ...string) {
	t.Helper()
	var got []string
	warn := func(message string) { got = append(got, fmt.Sprintf("%.30s", message)) }
	files, err := eventfile.Find(strings.Fields(paths), nil, warn)
	testbed.Must(t, err)
	for _, file := range files {
		testbed.Must(t, file.ReadEvents(nil, eventfile.Visitor{
			Event: func(object value.Value) error {
				got = append(got, strings.Clone(object.Text))
				return nil
			},
			Bad:  func(row *format.BadRow) { got = append(got, fmt.Sprint("bad line ", row.Line)) },
			Warn: warn,
		}))
	}
	if strings.Join(got, "\n") != strings.Join(want, "\n") {
		t.Errorf("%s gave\n%s\nwant\n%s", paths, strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func TestAFolderGivesItsEventsInTheOrderOfTheNames(t *testing.T) {
	testbed.LayOut(t, map[string]string{
		"e/b.csv":               "n,m\n3,\n4,5,6\n7,8\n",
		"e/a/2.jsonl":           `{"n":2}`,
		"e/a/1.jsonl.1":         `{"n":1}`,
		"e/empty.csv":           "",
		"e/README.md":           "An export.",
		"e/_SUCCESS":            `{"n":0}`,
		"e/_temporary/0/x.json": `{"n":0}`,
		"e/.hidden.json":        `{"n":0}`,
		"e/b.csv.crc":           `{"n":0}`,
	})
	testbed.Must(t, os.Symlink("..", "e/a/around"))
	expectLines(t, "e", "e/README.md is left out, since",
		`{"n":1}`, `{"n":2}`, `{"n":"3","m":null}`, "bad line 3", `{"n":"7","m":"8"}`)
	expectLines(t, "e/.hidden.json", `{"n":0}`)
}

func TestFoldersNamedAsPartitionsAreColumns(t *testing.T) {
	testbed.LayOut(t, map[string]string{
		"e/_y=2024/m=01/p=a%2Fb%20c+%25/x.json":                      `{}`,
		"e/_y=2024/m=11/p=100%/x.json":                               `{"m":true}`,
		"e/_y=__HIVE_DEFAULT_PARTITION__/m=0/m=12/p=/no=column.json": `{"n":1}`,
	})
	expectLines(t, "e",
		`{"_y":2024,"m":"01","p":"a/b c+%"}`, `{"m":true,"_y":2024,"p":"100%"}`, `{"n":1,"_y":null,"m":"12","p":""}`)
}

func TestAFileOfRecordsThatIsNamedByItselfHasNoPartitions(t *testing.T) {
	testbed.LayOut(t, map[string]string{"y=1/a.json": `{"n":1}`, "y=1/b.csv": "n\n2\n", "y=1/json.csv": `{"n":3}`})
	expectLines(t, "y=1/a.json y=1/b.csv y=1/json.csv", `{"n":1}`, `{"n":"2","y":1}`, `{"n":3}`)
}

func TestAFolderThatWouldMisleadIsRefused(t *testing.T) {
	testbed.LayOut(t, map[string]string{"none/_SUCCESS": "", "delta/_delta_log/0.json": "{}", "delta/a.parquet": ""})
	for folder, says := range map[string]string{"none": "has no files of events", "delta": "a Delta Lake table"} {
		_, err := eventfile.Find([]string{folder}, nil, nil)
		testbed.Mentions(t, fmt.Sprint(err), folder, says)
	}
}
