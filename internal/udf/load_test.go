package udf

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/udf/udftest"
)

// tiny describes the smallest module that keeps to the ABI, so that a test can spoil one part. An empty field takes
// its default. Each row's result is NULL.
type tiny struct {
	imports                    []string
	pages, version             string // in LEB128
	list                       string
	initialize, input, call    string // the code of each export
	initName, callName, memory string // the names of the exports
}

func (m tiny) file(t *testing.T) string {
	t.Helper()
	section := udftest.Section
	sized := udftest.Sized
	export := func(name string, index int) string { return sized(name) + "\x00" + string(rune(index+len(m.imports))) }
	body := func(code string) string { return sized("\x00" + code + "\x0b") }
	list := cmp.Or(m.list, "f 0 1 any")

	types := section(1,
		"\x60\x00\x01\x7f",             // () -> i32
		"\x60\x00\x01\x7e",             // () -> i64
		"\x60\x01\x7f\x01\x7f",         // (i32) -> i32
		"\x60\x03\x7f\x7f\x7f\x01\x7e", // (i32, i32, i32) -> i64
		"\x60\x00\x00",                 // () -> ()
		"\x60\x02\x7f\x7f\x01\x7f",     // (i32, i32) -> i32
	)
	imports := section(2, m.imports...)
	functions := section(3, "\x00", "\x01", "\x02", "\x03", "\x04")
	memory := section(5, "\x00"+cmp.Or(m.pages, "\x01"))
	exports := section(7,
		export(exportABI, 0),
		export(exportFunctions, 1),
		export(exportInput, 2),
		export(cmp.Or(m.callName, exportCall), 3),
		export(cmp.Or(m.initName, exportInitialize), 4),
		sized(cmp.Or(m.memory, "memory"))+"\x02\x00",
	)
	code := section(10,
		body("\x41"+cmp.Or(m.version, "\x01")),
		body("\x42"+string(rune(len(list)))),                 // the list, at address 0
		body(cmp.Or(m.input, "\x41\x80\x20")),                // address 4096
		body(cmp.Or(m.call, "\x42\x8d\x80\x80\x80\x80\x10")), // 13 bytes at address 128
		body(m.initialize),
	)
	data := section(11, "\x00\x41\x00\x0b"+sized(list))
	return writeModule(t, udftest.Module(types, imports, functions, memory, exports, code, data))
}

func writeModule(t *testing.T, code []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "m.wasm")
	if err := os.WriteFile(path, code, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func imported(from, name, typeIndex string) []string {
	return []string{udftest.Sized(from) + udftest.Sized(name) + "\x00" + typeIndex}
}

const wasi = "wasi_snapshot_preview1"

func TestLoadListsTheFunctionsOfEachModule(t *testing.T) {
	a := tiny{list: "Site 1 2 string\r\n\n_n0 0 0 any\n"}.file(t)
	b := tiny{list: "g 3 3 json", initName: "other"}.file(t)
	functions, err := Load([]string{a, b}, generousLimits)
	var got []string
	for _, f := range functions {
		got = append(got, fmt.Sprintln(f.Name, f.Module, f.MinArgs, f.MaxArgs, f.Returns))
	}
	want := fmt.Sprintf("site %s 1 2 4\n_n0 %[1]s 0 0 0\ng %s 3 3 7\n", a, b)
	if strings.Join(got, "") != want || err != nil {
		t.Errorf("got %q, %v, want %q", got, err, want)
	}
}

func TestLoadNamesTheFileAndTheCause(t *testing.T) {
	first := tiny{list: "taken 0 0 any"}.file(t)
	for want, path := range map[string]string{
		"is a directory":                               t.TempDir(),
		"not a WebAssembly module":                     writeModule(t, []byte("package main")),
		"not valid WebAssembly":                        tiny{call: "\x41\x00"}.file(t),
		"a command rather than a reactor":              tiny{initName: "_start"}.file(t),
		"does not export the function sessionizer_abi": writeModule(t, udftest.Module()),
		"the function sessionizer_call":                tiny{callName: "call"}.file(t),
		"must be (i32, i32, i32) -> (i64)":             tiny{callName: "call", initName: exportCall}.file(t),
		"does not export its memory":                   tiny{memory: "heap"}.file(t),
		"version 2 of the ABI":                         tiny{version: "\x02", callName: "call2"}.file(t),
		`"now" from "env", which is not provided`:      tiny{imports: imported("env", "now", "\x00")}.file(t),
		`imports "fork"`:                               tiny{imports: imported(wasi, "fork", "\x00")}.file(t),
		"imports random_get as () -> (i32)":            tiny{imports: imported(wasi, "random_get", "\x00")}.file(t),
		"256 MiB is over the limit of 128 MiB":         tiny{pages: "\x80\x20"}.file(t),
		"while starting, it trapped (unreachable)":     tiny{initialize: "\x00"}.file(t),
		"lists no functions":                           tiny{list: "\n"}.file(t),
		"a line must have":                             tiny{list: "f 1"}.file(t),
		"a name is":                                    tiny{list: "a-b 0 0 any"}.file(t),
		"must be in order":                             tiny{list: "f 2 1 any"}.file(t),
		"the type must be":                             tiny{list: "f 1 1 text"}.file(t),
		"taken, which " + first + " has defined":       tiny{list: "TAKEN 0 0 any"}.file(t),
	} {
		_, err := Load([]string{first, path}, generousLimits)
		if err == nil || !strings.HasPrefix(err.Error(), path+": ") || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAGuestThatBreaksTheABIFailsEachRow(t *testing.T) {
	const randomForever = "\x03\x40\x41\x00\x41\x80\x80\x80\x02\x10\x00\x1a\x0c\x00\x0b\x00" // 4 MiB at a time
	for want, m := range map[string]tiny{
		"<nil>":                 {}, // it answers one row at a time, which is allowed
		"at address 4294967295": {input: "\x41\x7f"},
		"outside its memory":    {call: "\x42\x7f"},
		"returned no result":    {call: "\x42\x00"},
		"cut short":             {call: "\x42\x05"},
		"trapped (unreachable)": {call: "\x41\x80\x20\x41\x7f\x36\x02\x00\x00"}, // after claiming row 4294967295
		"ran out of time":       {imports: imported(wasi, "random_get", "\x05"), pages: "\x40", call: randomForever},
	} {
		limits := generousLimits
		if m.imports != nil {
			limits.Timeout = 10 * time.Millisecond
		}
		out, failed := callAll(withLimits(loadFile(t, m.file(t))["f"], limits), repeated(value.Int(1), 3), 3)
		for row := range 3 {
			err := failed[row]
			isWanted := strings.Contains(fmt.Sprint(err), want) && errors.Is(err, ErrTimeout) == (m.imports != nil)
			if !isWanted || !out.At(row).IsNull() {
				t.Errorf("row %d: got %v, want %q", row, err, want)
			}
		}
	}
}

func TestEndlessRecursionIsATrap(t *testing.T) {
	f := loadFile(t, tiny{call: "\x20\x00\x20\x01\x20\x02\x10\x03"}.file(t))["f"]
	if err := f.Call(nil, 0, 1, columnOf()); fmt.Sprint(err) != "trapped (stack overflow)" {
		t.Errorf("got %v", err)
	}
}
