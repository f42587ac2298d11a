package udf

import (
	"fmt"
	"os"
	"testing"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/imports/wasi_snapshot_preview1"

	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/udf/udftest"
)

const benchRows = 1000

// benchCall skips a row that fails, as the engine does.
func benchCall(b *testing.B, f *Function, in *column.Column) {
	args := []*column.Column{in}
	out := columnOf()
	b.ReportAllocs()
	for b.Loop() {
		out.Reset()
		for out.Len() < in.Len() {
			if f.Call(args, out.Len(), in.Len(), out) != nil {
				out.Append(value.Null)
			}
		}
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*in.Len()), "ns/row")
}

func BenchmarkCall(b *testing.B) {
	functions := loadGuest(b)
	for _, c := range []struct {
		name, function, word string
		every                int // the word is in every nth row; zero for none
	}{
		{"echo", "echo", "", 0},
		{"lower_unchanged", "to_lower", "", 0},
		{"lower_changed", "to_lower", "User-0001234", 1},
		{"error_1%", "error_on", "error", 100},
		{"error_all", "error_on", "error", 1},
		{"panic_1%", "fail_on", "boom", 100},
		{"panic_all", "fail_on", "boom", 1},
		{"trap_1%", "exit_on", "exit", 100},
		{"trap_all", "exit_on", "exit", 1},
	} {
		b.Run(c.name, func(b *testing.B) {
			in := columnOf()
			for row := range benchRows {
				if c.every > 0 && (row+1)%c.every == 0 {
					in.Append(value.String(c.word))
				} else {
					in.Append(value.String(fmt.Sprintf("user-%07d", row)))
				}
			}
			benchCall(b, functions[c.function], in)
		})
	}
}

// BenchmarkTimeLimit compares package meter with wazero's way to stop a guest, and with none.
func BenchmarkTimeLimit(b *testing.B) {
	code, err := os.ReadFile(udftest.Build(b, udftest.Guest))
	if err != nil {
		b.Fatal(err)
	}
	in := repeated(value.String("user-0001234"), benchRows)
	for _, way := range []string{"meter", "context", "none"} {
		m := loadGuest(b)["echo"].module
		if way != "meter" {
			config := wazero.NewRuntimeConfig().WithCloseOnContextDone(way == "context")
			r := wazero.NewRuntimeWithConfig(b.Context(), config)
			wasi_snapshot_preview1.MustInstantiate(b.Context(), r)
			m = &module{runtime: r}
			m.compiled, err = r.CompileModule(b.Context(), code)
			if err != nil {
				b.Fatal(err)
			}
		}
		for _, name := range []string{"echo", "to_lower"} {
			f := withLimits(&Function{module: m, index: loadGuest(b)[name].index}, generousLimits)
			b.Run(name+"/"+way, func(b *testing.B) { benchCall(b, f, in) })
		}
	}
}

func BenchmarkStartInstance(b *testing.B) {
	m := loadGuest(b)["echo"].module
	for b.Loop() {
		in, err := m.startInstance()
		if err != nil {
			b.Fatal(err)
		}
		in.close()
	}
}
