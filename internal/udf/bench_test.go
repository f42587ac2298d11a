package udf

import (
	"fmt"
	"testing"

	"github.com/sessionizer/sessionizer/internal/column"
	"github.com/sessionizer/sessionizer/internal/value"
)

func BenchmarkCall(b *testing.B) {
	const rows = 1000
	functions := loadGuest(b)
	for _, c := range []struct {
		name, function, word string
		every                int // of so many rows, the last is the word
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
			in, out := columnOf(), columnOf()
			for row := range rows {
				if c.every > 0 && (row+1)%c.every == 0 {
					in.Append(value.String(c.word))
				} else {
					in.Append(value.String(fmt.Sprintf("user-%07d", row)))
				}
			}
			f, args := functions[c.function], []*column.Column{in}
			b.ReportAllocs()
			for b.Loop() {
				for out.Reset(); f.Call(args, out.Len(), rows, out) != nil; {
					out.Append(value.Null)
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*rows), "ns/row")
		})
	}
}

func BenchmarkStartInstance(b *testing.B) {
	m := loadGuest(b)["echo"].module
	for b.Loop() {
		in, err := start(m)
		if err != nil {
			b.Fatal(err)
		}
		in.close()
	}
}
