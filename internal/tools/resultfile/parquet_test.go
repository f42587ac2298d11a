package resultfile

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/data/decimal"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/testbed"
	"github.com/sessionizer/sessionizer/internal/tools/eventfile"
)

// readBack returns the rows of a file as replay reads them.
func readBack(t *testing.T, path string) (rows []string) {
	t.Helper()
	files, err := eventfile.Find([]string{path}, nil, nil)
	testbed.Must(t, err)
	testbed.Must(t, files[0].ReadEvents(nil, eventfile.Visitor{Event: func(object value.Value) error {
		rows = append(rows, strings.Clone(object.Text))
		return nil
	}}))
	return rows
}

// meaning spells JSON without what Parquet does not keep: the order of members, null members and a number's spelling.
func meaning(json string) string {
	if d, isDecimal := decimal.Parse(json); isDecimal {
		return d.String()
	}
	if json[0] != '{' && json[0] != '[' {
		return json
	}
	var parts []string
	for label, part := range format.Parts(json) {
		if label == "" || part != format.Null {
			parts = append(parts, label+meaning(part))
		}
	}
	if json[0] == '{' {
		slices.Sort(parts)
	}
	return json[:1] + strings.Join(parts, ",") + json[len(json)-1:]
}

func checkRoundTrip(t *testing.T, results []string) {
	t.Helper()
	rows := readBack(t, write(t, "a.parquet", anyColumns, results...))
	if len(rows) != len(results) {
		t.Fatalf("%d results gave %d rows", len(results), len(rows))
	}
	for i, row := range rows {
		if meaning(row) != meaning(results[i]) {
			t.Fatalf("row %d is\n%.500s\nand not\n%.500s", i, row, results[i])
		}
	}
}

var scalars = [][]string{
	{"true", "false"},
	{"0", "-7", "9223372036854775807", "-9223372036854775808"},
	{"0.1", "-2", "1.5e3", "3.3333333333333335"},
	{"9007199254740993", "-0.25", "12345678901234567890.123456789"},
	{"1e+300", "0.5", "1e-300"},
	{"1e+300", "9007199254740993", "1e999", strings.Repeat("7", 50)},
	{`"2026-03-01T10:00:00Z"`, `"1969-12-31T23:59:59.999999Z"`},
	{`"2026-03-01T10:00:00Z"`, `"2026-03-01T10:00:00+01:00"`, `"2026-03-01T10:00:00.000000001Z"`},
	{`"2026-03-01"`, `"1969-12-31"`, `"0001-01-01"`},
	{`"2026-02-30"`, `"2026-03-01Z"`, `"0000-01-01"`, `"2016-12-31T23:59:60Z"`, `"2026-03-01T24:00:00Z"`},
	{`""`, `"null"`, `"7"`, `"é\"\n"`},
}

// randomValues returns a maker of values that mostly have one shape.
func randomValues(random *rand.Rand, depth int) func() string {
	pool := scalars[random.IntN(len(scalars))]
	usual := func() string { return pool[random.IntN(len(pool))] }
	if depth > 0 && random.IntN(3) > 0 {
		first := randomValues(random, depth-1)
		second := randomValues(random, depth-1)
		forms := [][]string{{"[]", "[%[1]s]", "[%[1]s,null,%[2]s]"}, {"{}", `{"b.c":%[3]s}`, `{"a":%[1]s,"b.c":%[3]s}`}}
		chosen := forms[random.IntN(len(forms))]
		usual = func() string {
			replacer := strings.NewReplacer("%[1]s", first(), "%[2]s", first(), "%[3]s", second())
			return replacer.Replace(chosen[random.IntN(len(chosen))])
		}
	}
	return func() string {
		switch draw := random.IntN(100); {
		case draw < 10:
			return format.Null
		case draw < 11:
			return scalars[random.IntN(len(scalars))][0]
		}
		return usual()
	}
}

func TestParquetLosesNothing(t *testing.T) {
	for seed := range uint64(12) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			members := make([][]string, 25)
			for column := range 12 {
				next := randomValues(random, 3)
				for row := range members {
					members[row] = append(members[row], fmt.Sprintf(`"c%d":%s`, column, next()))
				}
			}
			var results []string
			for _, row := range members {
				results = append(results, "{"+strings.Join(row, ",")+"}")
			}
			checkRoundTrip(t, results)
		})
	}
}

func TestTextThatOnlyLooksLikeATimeStaysText(t *testing.T) {
	for _, text := range []string{
		"2026-02-30", "2026-03-01Z", "0000-01-01", "2026-03-1Z", "2016-12-31T23:59:60Z", "2026-03-01T24:00:00Z",
		"2026-03-01T10:00:00+01", "2026-03-01T10:00+01", "2026-03-01T1:00+01:00", "2026-03-01T10:00:00.0000001Z",
	} {
		if _, found := readTime(`"` + text + `"`); found != textKind {
			t.Errorf("%s is taken for a time", text)
		}
	}
}

func TestATypeMayChangeAfterTheFirstRowGroup(t *testing.T) {
	const rowBytes = 1 << 20
	long := `{"n":1,"list":[1,2],"text":"` + strings.Repeat("x", rowBytes) + `"}`
	checkRoundTrip(t, append(slices.Repeat([]string{long}, rowGroupBytes/rowBytes+1), `{"n":"one","list":[0.5],"new":1}`))
}

func TestObjectsThatNoStructCanHoldStayJSON(t *testing.T) {
	results := []string{`{"names":{"a":1,"A":2},"blank":{"":1},"deep":` +
		strings.Repeat("[", 2*maxDepth) + strings.Repeat("]", 2*maxDepth) + "}"}
	for i := range maxMembers + 1 {
		results = append(results, fmt.Sprintf(`{"map":{"k%d":1}}`, i))
	}
	checkRoundTrip(t, results)
}

func TestDuckDBReadsTheTypes(t *testing.T) {
	duckdb, err := exec.LookPath(cmp.Or(os.Getenv("TEST_DUCKDB"), "duckdb"))
	if err != nil {
		t.Skip("needs DuckDB")
	}
	full := write(t, "a.parquet", anyColumns,
		`{"int":1,"real":1,"exact":-9007199254740993,"utc":"2026-03-01T10:00:00.5Z","local":"2026-03-01 10:00:00",`+
			`"list":[["a"],[]],"object":{"a":true},"mixed":1,"day":"2026-03-01"}`,
		`{"int":null,"real":0.1,"exact":0.25,"list":[],"object":{"b":[1]},"mixed":"1"}`)
	empty := write(t, "none.parquet", sessionColumns)

	sql := fmt.Sprintf(`SELECT column_name, column_type FROM (DESCRIBE '%s');
		SELECT "real", exact, epoch_ms(utc), "local", list, object, mixed FROM '%[1]s';
		SELECT column_name, column_type FROM (DESCRIBE '%s');`, full, empty)
	got, err := exec.CommandContext(t.Context(), duckdb, "-list", "-noheader", "-c", sql).CombinedOutput()
	want := `int|BIGINT
real|DOUBLE
exact|DECIMAL(38,2)
utc|TIMESTAMP WITH TIME ZONE
local|TIMESTAMP
list|VARCHAR[][]
object|STRUCT(a BOOLEAN, b BIGINT[])
mixed|JSON
day|DATE
1.0|-9007199254740993.00|1772359200500|2026-03-01 10:00:00|[[a], []]|{'a': true, 'b': NULL}|1
0.1|0.25|NULL|NULL|[]|{'a': NULL, 'b': [1]}|"1"
user|VARCHAR
events|BIGINT
window|STRUCT("start" TIMESTAMP WITH TIME ZONE, "end" TIMESTAMP WITH TIME ZONE)
`
	if err != nil || string(got) != want {
		t.Errorf("DuckDB gives %v, and\n%s", err, got)
	}
}
