package parquet_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/parquet/compress"

	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/format/parquet"
)

// The files in testdata come from write.py there.
func testFile(t *testing.T, name string) []byte {
	t.Helper()
	file, err := os.ReadFile("testdata/" + name + ".parquet")
	if err != nil {
		t.Fatal(err)
	}
	return file
}

// pathOf reads steps between points, where a number is an index and * is the whole row.
func pathOf(text string) (path format.Path) {
	for step := range strings.SplitSeq(text, ".") {
		if index, err := strconv.Atoi(step); err == nil {
			path = append(path, format.Step{Index: index, IsIndex: true})
		} else if step != "*" {
			path = append(path, format.Step{Name: step})
		}
	}
	return path
}

// read returns the JSON of a path in each row. Local times are one hour ahead of UTC.
func read(file []byte, path string) (values []string, err error) {
	reader, err := parquet.Open(bytes.NewReader(file), []format.Path{pathOf(path)}, time.FixedZone("", 3600))
	for err == nil {
		var rows *format.Rows
		rows, err = reader.Read()
		for row, place := range rows.Places {
			values = append(values, string(rows.Columns[0].At(row).AppendJSON(nil)))
			if place != int64(len(values)) {
				return nil, fmt.Errorf("row %d has the place %d", len(values), place)
			}
		}
	}
	if errors.Is(err, io.EOF) {
		return values, nil
	}
	return values, err
}

func TestTypesThatDuckDBAndPyarrowWrite(t *testing.T) {
	for name, columns := range map[string]map[string]string{
		"duckdb": {
			"tiny":         `-7`,
			"unsigned":     `4000000000`,
			"huge":         `18446744073709551615`,
			"single":       `0.1`,
			"double":       `2.5`,
			"text":         `"Café"`,
			"choice":       `"b"`,
			"cents":        `-4.35`,
			"price":        `80.10`,
			"wide":         `-12345678901234567890.123`,
			"day":          `"2024-03-01"`,
			"clock":        `"10:00:00.5"`,
			"local":        `"2024-03-01T09:00:00.25Z"`,
			"instant":      `"2024-03-01T10:00:00Z"`,
			"span":         `"PT1M30S"`,
			"id":           `"00112233-4455-6677-8899-aabbccddeeff"`,
			"bytes":        `"ff00"`,
			"document":     `{"a":[1,2]}`,
			"document.a.1": `2`,
			"shoe":         `{"size":{"eu":42},"tags":["x",null]}`,
			"shoe.size.eu": `42`,
			"shoe.tags.0":  `"x"`,
			"words":        `{"1":"one"}`,
			"lacked":       `null`,
		},
		"pyarrow": {
			"kind":    `"socks"`,
			"millis":  `"1969-12-31T23:59:59.25Z"`,
			"nanos":   `"1969-12-31T23:59:59.25Z"`,
			"day":     `"1969-12-31"`,
			"clock":   `"01:02:03"`,
			"price":   `-0.05`,
			"half":    `1.5`,
			"nothing": `null`,
		},
		"int96": {"nanos": `"1969-12-31T23:59:59.25Z"`},
	} {
		for path, want := range columns {
			if got, err := read(testFile(t, name), path); !slices.Equal(got, []string{want, "null"}) || err != nil {
				t.Errorf("%s of %s is %s and %v, want %s and null", path, name, got, err, want)
			}
		}
	}
	if got, err := read(testFile(t, "duckdb"), "flag"); !slices.Equal(got, []string{"true", "false"}) {
		t.Errorf("the flags are %s and %v", got, err)
	}
}

// itemsOf is the rule by which write.py fills a row.
func itemsOf(row int) string {
	if row%7 == 0 {
		return "null"
	}
	var items []string
	for item := range row % 4 {
		text := "null"
		turn := (row + item) % 5
		if turn >= 2 {
			text = "[" + strings.Join([]string{"null", fmt.Sprintf(`"t%d"`, row%3)}[:turn-2], ",") + "]"
		}
		if turn > 0 {
			text = fmt.Sprintf(`{"n":%d,"tags":%s}`, item, text)
		}
		items = append(items, text)
	}
	return "[" + strings.Join(items, ",") + "]"
}

func TestNestedRowsAcrossPagesAndRowGroups(t *testing.T) {
	for _, name := range []string{"nested_v1", "nested_v2"} {
		got, err := read(testFile(t, name), "*")
		if len(got) != 1500 || err != nil {
			t.Fatalf("%s has %d rows, and %v", name, len(got), err)
		}
		for row, text := range got {
			if want := fmt.Sprintf(`{"id":%d,"items":%s}`, row, itemsOf(row)); text != want {
				t.Fatalf("%s has %s, want %s", name, text, want)
			}
		}
	}
}

func TestALackedColumnIsKnownAtOnce(t *testing.T) {
	paths := []format.Path{pathOf("shoe.size.eu"), pathOf("shoe.size.us"), pathOf("words.any")}
	reader, err := parquet.Open(bytes.NewReader(testFile(t, "duckdb")), paths, nil)
	if err != nil {
		t.Fatal(err)
	}
	if !reader.Has(0) || reader.Has(1) || !reader.Has(2) || !slices.Contains(reader.Names(), "shoe.size.eu") {
		t.Errorf("it has %t, %t and %t, of %s", reader.Has(0), reader.Has(1), reader.Has(2), reader.Names())
	}
}

func TestOnlyTheNamedColumnIsDecoded(t *testing.T) {
	file := testFile(t, "nested_v2")
	clear(file[len(parquet.Magic):][:20]) // the first page of the first column
	if _, err := read(file, "id"); !strings.Contains(fmt.Sprint(err), "row 1: the file is damaged") {
		t.Errorf("the damaged column gave %v", err)
	}
	if got, err := read(file, "items"); len(got) != 1500 || err != nil {
		t.Errorf("the other column gave %d rows, and %v", len(got), err)
	}
}

func TestDamageGivesAnErrorOrAllRowsAndNeverAPanic(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	for name, test := range map[string]struct{ rows, tries int }{"duckdb": {2, 150}, "nested_v2": {1500, 30}} {
		whole := testFile(t, name)
		for range test.tries {
			at := random.IntN(len(whole))
			if _, err := read(whole[:at], "*"); err == nil {
				t.Errorf("%s was read although it is cut off at %d", name, at)
			}

			file := slices.Clone(whole)
			file[at] ^= byte(1 + random.IntN(255))
			if got, err := read(file, "*"); err == nil && len(got) != test.rows {
				t.Errorf("%s gave %d rows with byte %d set to %#x", name, len(got), at, file[at])
			}
		}
	}
}

// An allocation that the system refuses ends the process, and cannot be recovered from as a panic can.
func TestADamagedSizeIsNotAllocated(t *testing.T) {
	withFooter := func(footer string) []byte {
		file := binary.LittleEndian.AppendUint32([]byte(parquet.Magic+footer), uint32(len(footer)))
		return append(file, parquet.Magic...)
	}
	// The footer has a version, a schema of one group with 2^25 children, no rows and no row groups.
	manyChildren := withFooter("\x15\x02\x19\x1c\x48\x01r\x15\x80\x80\x80\x20\x00\x16\x00\x19\x0c\x00")
	longFooter := withFooter(strings.Repeat("\x00", 40<<20))

	// Each page says that it unpacks to 1 GiB.
	zstdPage := append([]byte("\x28\xb5\x2f\xfd\x80\x00\x00\x00\x00\x40"), make([]byte, 4096)...)
	snappyFile := testFile(t, "duckdb")
	_, snappyPage, _ := bytes.Cut(snappyFile, []byte("\x15\x52\x15\x22\x2c\x15\x04\x15\x00\x15\x06\x15\x06\x00\x00"))
	copy(snappyPage, "\x80\x80\x80\x80\x04")

	reading := func(file []byte) func() error {
		return func() error {
			_, err := read(file, "*")
			return err
		}
	}
	for name, try := range map[string]func() error{
		"a group's children": reading(manyChildren),
		"the footer":         reading(longFooter),
		"a page of Snappy":   reading(snappyFile),
		"a page of zstd": func() error {
			codec, _ := compress.GetCodec(compress.Codecs.Zstd)
			_, err := compress.Decode(codec, make([]byte, 100), zstdPage)
			return err
		},
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		err := try()
		runtime.ReadMemStats(&after)
		if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 32<<20 || err == nil {
			t.Errorf("%s took %d bytes, and gave %v", name, allocated, err)
		}
	}
}
