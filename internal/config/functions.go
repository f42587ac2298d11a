package config

import (
	"github.com/dustin/go-humanize"

	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
	"github.com/sessionizer/sessionizer/internal/sql/plan"
	"github.com/sessionizer/sessionizer/internal/udf"
)

// WebAssembly addresses no more than the second.
const leastFunctionMemory, mostFunctionMemory = 1 << 20, 4 << 30

// functions loads the user's, unless a mistake has been found already.
func (v *validator) functions(s *settings) (all []*expr.External) {
	limits := udf.Limits{Timeout: v.positiveDuration("UDF_TIMEOUT", s.UDFTimeout)}
	memory, err := humanize.ParseBytes(s.UDFMemory)
	limits.MemoryBytes = int64(memory)
	if err != nil || memory < leastFunctionMemory || memory > mostFunctionMemory {
		v.wrong("UDF_MEMORY", s.UDFMemory, "use a size from 1MiB to 4GiB, with its unit")
	}
	if len(v.errors) > 0 {
		return nil
	}
	functions, err := udf.Load(list(s.UDFs), limits)
	if err != nil {
		v.fail("%sUDFS: %w", Prefix, err)
	}
	for _, f := range functions {
		external := &expr.External{Name: f.Name, Min: f.MinArgs, Max: f.MaxArgs, Call: f.Call}
		all = append(all, external)
		if f.Returns != value.KindNull {
			external.Returns = format.TypeOf(f.Returns)
		}
		if plan.IsBuiltIn(f.Name) {
			v.fail("%sUDFS: %s defines %s, which is built in; give it another name", Prefix, f.Module, f.Name)
		}
	}
	return all
}
