package csv_test

import (
	"bytes"
	"compress/gzip"
	standard "encoding/csv"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/format/csv"
)

// reading is all that a file gives.
type reading struct {
	rows     [][]value.Value
	lines    []int64
	warnings []string
	bad      []string
	err      error
}

// read reads the named columns of a file, where * is the whole row.
func read(file string, names ...string) (got reading) {
	paths := make([]format.Path, len(names))
	for i, name := range names {
		for step := range strings.SplitSeq(name, ".") {
			if step != "*" {
				paths[i] = append(paths[i], format.Step{Name: step})
			}
		}
	}
	reader, err := csv.Open(strings.NewReader(file), paths, func(s string) { got.warnings = append(got.warnings, s) })
	for err == nil {
		var rows *format.Rows
		rows, err = reader.Read()
		got.lines = append(got.lines, rows.Places...)
		for row := range rows.Len() {
			var values []value.Value
			for i := range rows.Columns {
				values = append(values, rows.Columns[i].At(row).Clone())
			}
			got.rows = append(got.rows, values)
		}
		if bad, isBad := errors.AsType[*format.BadRow](err); isBad {
			got.bad = append(got.bad, bad.Error()+" <"+bad.Text+">")
			err = nil
		}
	}
	if !errors.Is(err, io.EOF) {
		got.err = err
	}
	return got
}

// json spells the rows, with a space between values and a bar between rows.
func (r reading) json() string {
	var rows []string
	for _, row := range r.rows {
		var values []string
		for _, v := range row {
			values = append(values, string(v.AppendJSON(nil)))
		}
		rows = append(rows, strings.Join(values, " "))
	}
	return strings.Join(rows, " | ")
}

func gzipped(text string) string {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, _ = writer.Write([]byte(text))
	_ = writer.Close()
	return packed.String()
}

func TestAFileGivesTheSameRowsHoweverItIsSaved(t *testing.T) {
	const (
		clean = "sku,name,size\n007,\"Café, au lait\",\n8,\"5\"\" nail\nof steel\",L\n"
		want  = `"007" "Café, au lait" null | "8" "5\" nail\nof steel" "L"`
	)
	with := func(separator string) string {
		return strings.ReplaceAll(strings.ReplaceAll(clean, ",", separator), "é"+separator, "é,")
	}
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(with("\t"))
	header, body, _ := strings.Cut(clean, "\n")

	for name, file := range map[string]string{
		"clean":               clean,
		"a byte-order mark":   "\uFEFF" + clean,
		"UTF-16":              utf16,
		"Windows-1252":        strings.ReplaceAll(clean, "é", "\xe9"),
		"gzip":                gzipped(clean),
		"CRLF":                strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":                  strings.ReplaceAll(clean, "\n", "\r"),
		"CR, and LF in cells": strings.ReplaceAll(strings.ReplaceAll(clean, "\n", "\r"), "nail\r", "nail\n"),
		"no last line end":    strings.TrimSuffix(clean, "\n"),
		"semicolons":          with(";"),
		"bars":                with("|"),
		"sep=":                "sep=:\r\n" + with(":"),
		"padding":             with(" | "),
		"spaces after commas": with(", "),
		"a title":             "Products, \"all\" of them\nsku,any,,\n\n" + clean,
		"empty rows":          "\n" + header + "\n,,\n  \n" + body + ",,,,,\n\n",
		"empty columns":       "sku,name,size,,\n007,\"Café, au lait\",,,\n8,\"5\"\" nail\nof steel\",L,\n",
		"spaces in names":     " sku ,name\u00a0,size\n" + body,
		"capitals":            strings.ToUpper(header) + "\n" + body,
		"other repeated name": "sku,name,size,x,x\n" + strings.NewReplacer(",\n", ",,,\n", "L", "L,,").Replace(body),
		"a short row":         strings.Replace(clean, "lait\",", "lait\"", 1),
		"two files joined":    strings.Replace(clean, "\n8", "\n\uFEFF"+header+"\n8", 1),
	} {
		got := read(file, "sku", "name", "size")
		if got.json() != want || got.err != nil || got.bad != nil {
			t.Errorf("%s: got %s, %v and %v", name, got.json(), got.bad, got.err)
		}
		if warns := name == "Windows-1252" || name == "a short row"; (len(got.warnings) == 1) != warns {
			t.Errorf("%s: the warnings are %q", name, got.warnings)
		}
	}
}

func TestCellsAndColumns(t *testing.T) {
	for _, test := range []struct{ file, names, want string }{
		{"a,b\n x ,\"\"\n", "a b", `" x " null`},
		{"a\tb\n\"Big\" boots\t5\" nail\n", "a b", `"\"Big\" boots" "5\" nail"`},
		{"a\na\n1\n", "a", `"a" | "1"`},
		{"a,A\n1,2\n", "A a", `"2" "1"`},
		{"id,size.eu\n1,42\n", "size.eu lacked", `"42" null`},
		{"Report\n\n,a,b\n0,1,\n1,2,3\n", "*", `{"a":"1","b":null} | {"a":"2","b":"3"}`},
		{"a;b\n1,5;2,5\n3,5;4,5\n", "*", `{"a":"1,5","b":"2,5"} | {"a":"3,5","b":"4,5"}`},
		{"Country\ncountry;code\nde;49\n", "country", `"de"`},
		{"a,b\n\"C:\\\",x\n", "a", `"C:\\"`},
		{"a,b\n", "a", ""},
		{" \n,,\n", "a", ""},
	} {
		got := read(test.file, strings.Fields(test.names)...)
		if got.json() != test.want || got.err != nil {
			t.Errorf("%q gave %s and %v, want %s", test.file, got.json(), got.err, test.want)
		}
	}
}

func TestRowsThatMayBeMisreadGetOneWarning(t *testing.T) {
	for _, test := range []struct{ file, want, warning string }{
		{"a,b\n1,x\n2;y\n3;z\n", `"1" "x" | "2;y" null | "3;z" null`, "line 3 has 1 cell, and the header has 2"},
		{"a,b\n\"1,\"\"x\"\"\"\n", `"1,\"x\"" null`, "line 2 has 1 cell"},
		{"a,b,c\n1,x,\n2,y, z,\n", `"1" "x" | "2" "y"`, "line 3 has 4 cells, and the header has 3"},
		{"a\tb\n1\t\"x\n2\t5\"\n", `"1" "x\n2\t5"`, "lines 2 to 3 are read as one row"},
		{"a\tb\n1\t\"x\ny\"\n", `"1" "x\ny"`, ""},
		{"a,b\n1,x,\n2,y,\n", `"1" "x" | "2" "y"`, ""},
		{"a,b\n1,x\nb,a\ny,2\n", `"1" "x" | "b" "a" | "y" "2"`, "line 3 looks like a header with other columns"},
		{"a,c\n1,x\na,b\n2,y\n", `"2" "y"`, "line 3 is taken for the header, so the rows above it are left out"},
	} {
		got := read(test.file, "a", "b")
		warnings := strings.Join(got.warnings, "\n")
		warnsRightly := strings.Contains(warnings, test.warning) && len(got.warnings) == min(len(test.warning), 1)
		if got.json() != test.want || !warnsRightly {
			t.Errorf("%q gave %s and %q, want %s and %q", test.file, got.json(), warnings, test.want, test.warning)
		}
	}
}

func TestNumbersAsSpreadsheetsShowThem(t *testing.T) {
	for _, test := range []struct{ file, want, warning string }{
		{"k;n\na;1,50\nb;-1.234,5\nc;1\u202f234,5\nd;1,5E+03\ne;7\n", "1.50 -1234.5 1234.5 1.5E+03 7", ""},
		{"k;n\na;1.234\nb;1,50\nc;1.234.567\n", "1234 1.50 1234567", ""},
		{"k;n\na;1,234\n", "1.234", ""},
		{"k;n\na;1.234\n", "1.234", "is read as 1.234, although semicolons"},
		{"k;n\n1.5;1.234\n", "1.234", ""},
		{"k;n\n1.5;1,234\n", "1.234", "is read as 1.234, although other columns have decimal points"},
		{"k;n\na;1,234\nb;4.35\nc;1'234.50\n", "1234 4.35 1234.50", ""},
		{"k,n\na,\"1,234.5\"\nb,\"1,234\"\n", "1234.5 1234", ""},
		{"k,n\na,\"1,234\"\nb,192.168.100.200\nc,\"1,2,3\"\nd,12 34\n", "null null null null", "what a comma means"},
		{"k;n\n1,5;1.234\n", "1234", `line 2: where a number is needed, 1.234 in the column "n" is read as 1234, since`},
		{"k;n\na;1,5\nb;1.5\nc;1.234\n", "1.5 1.5 1.234", "both decimal points and decimal commas"},
		{"k;n\na;1.234\n" + strings.Repeat("b;\n", 300) + "c;1,5\n", "1.234 1.5", "although semicolons"},
		{"k,n\na,1.234\n" + strings.Repeat("b,\n", 300) + "c,\"1,5\"\n", "1.234 1.5", "1.234, but line 303 has 1,5"},
	} {
		got := read(test.file, "n")
		var numbers []string
		for _, row := range got.rows {
			if !strings.Contains(test.file, row[0].Text) {
				t.Errorf("%q is not as it is written", row[0].Text)
			}
			if !row[0].IsNull() {
				numbers = append(numbers, string(row[0].Number().AppendJSON(nil)))
			}
		}
		warnings := strings.Join(got.warnings, "\n")
		warnsRightly := strings.Contains(warnings, test.warning) && (warnings == "") == (test.warning == "")
		if strings.Join(numbers, " ") != test.want || !warnsRightly {
			t.Errorf("%.60q gave %s and %q, want %s and %q", test.file, numbers, warnings, test.want, test.warning)
		}
	}
}

func TestABadRowIsNamedAndCostsNoOther(t *testing.T) {
	for row, want := range map[string]string{
		"2,boots, winter": "line 3: it has 3 cells, and the header has 2; put double quotes around a cell that holds a",
		`2,"boots`:        "line 3: a cell starts with a double quote that is never closed",
		`2,"5\" nail"`: "line 3: a quoted cell goes on after its closing quote; " +
			`inside quotes, write a double quote as "", not as \"`,
		`2,"a, "b" c"`: "line 3: a quoted cell goes on after its closing quote",
	} {
		got := read("a,b\n1,x\n"+row+"\r\n3,y\n", "a")
		isNamed := len(got.bad) == 1 && strings.HasPrefix(got.bad[0], want) && strings.HasSuffix(got.bad[0], "<"+row+">")
		if !isNamed || got.json() != `"1" | "3"` || !slices.Equal(got.lines, []int64{2, 4}) {
			t.Errorf("%s gave %s on the lines %v, and %q", row, got.json(), got.lines, got.bad)
		}
	}
}

func TestWhatCannotBeReadNamesItsCause(t *testing.T) {
	for _, test := range []struct{ file, name, want string }{
		{"Title\na,b,a\n1,2,3\n", "a", `line 2: columns 1 and 3 are both named "a"`},
		{"a,b,a\n1,2,3\n", "*", `columns 1 and 3 are both named "a"`},
		{"a,b;c\n1,2;3\n", "*", "line 1: the cells could be separated by a comma or by a semicolon"},
		{"a\x00,\x00b\x00\n\x00", "a", "not text in UTF-8"},
		{"\"a,b", "a", "is a closing quote missing?"},
		{gzipped("a,b\n1,2\n")[:20], "a", "unexpected EOF"},
		{"a,b\n1,\"" + strings.Repeat("x", 33<<20), "a", "line 2: the row is over the limit of 16 MiB"},
	} {
		if got := read(test.file, test.name); !strings.Contains(fmt.Sprint(got.err), test.want) {
			t.Errorf("%.40q gave %v, want %s", test.file, got.err, test.want)
		}
	}
}

// The file is several reads long, so rows and line ends fall across reads.
func TestRandomCellsComeBackAsEncodingCSVWroteThem(t *testing.T) {
	pieces := []string{"", "a", "é", ",", ";", "\t", "|", `"`, "\n", " ", "007", strings.Repeat("long", 30)}
	for seed, separator := range ",;\t|" {
		random := rand.New(rand.NewPCG(uint64(seed), 0))
		var file strings.Builder
		writer := standard.NewWriter(&file)
		writer.Comma = separator
		writer.UseCRLF = seed%2 == 0

		want := [][]string{{"id", "a", "b"}}
		for id := range 6000 {
			row := []string{fmt.Sprint(id), "", ""}
			for range random.IntN(12) {
				row[1+random.IntN(2)] += pieces[random.IntN(len(pieces))]
			}
			want = append(want, row)
		}
		if err := writer.WriteAll(want); err != nil {
			t.Fatal(err)
		}

		got := read(file.String(), want[0]...)
		if len(got.rows) != len(want)-1 || got.err != nil {
			t.Fatalf("seed %d: %d rows, %q and %v", seed, len(got.rows), got.bad, got.err)
		}
		line := int64(2)
		for i, row := range want[1:] {
			isSame := slices.EqualFunc(got.rows[i], row, func(v value.Value, cell string) bool { return v.Text == cell })
			if !isSame || got.lines[i] != line {
				t.Fatalf("seed %d: %q on line %d came back as %q on line %d", seed, row, line, got.rows[i], got.lines[i])
			}
			line += 1 + int64(strings.Count(row[1]+row[2], "\n"))
		}
	}
}

// FuzzReader checks that any text gives rows of UTF-8 on rising lines, or an error.
func FuzzReader(f *testing.F) {
	f.Add("sep=;\ra;b\r\"1\r\"\"\";1.234,5\n\xe9")
	f.Add("a, b\n \"x\" ,\"y\"z\n1,2,3")
	f.Fuzz(func(t *testing.T, file string) {
		got := read(file, "a", "*")
		for _, row := range got.rows {
			if _, wasRepaired := value.Repair(row[0].Text + row[1].Text); wasRepaired {
				t.Errorf("%q is not UTF-8", row)
			}
		}
		if !slices.IsSorted(got.lines) {
			t.Errorf("the lines are %v", got.lines)
		}
	})
}

func BenchmarkReader(b *testing.B) {
	file := "sku,name,category,price\n" + strings.Repeat("A-10023,\"Boots, winter\",shoes,80.10\n", 100_000)
	b.SetBytes(int64(len(file)))
	for b.Loop() {
		reader, err := csv.Open(strings.NewReader(file), []format.Path{{{Name: "sku"}}, {{Name: "price"}}}, nil)
		for err == nil {
			_, err = reader.Read()
		}
	}
}
