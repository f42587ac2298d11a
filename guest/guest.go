// Package guest makes Go functions callable from sessionizer's SQL.
//
// Register them in an init function of a main package, since main does not run,
// and build that with
//
//	GOOS=wasip1 GOARCH=wasm go build -buildmode=c-shared
//
// The package builds on other systems too, so that functions can be tested as
// plain Go.
package guest

import "strconv"

// Function is a function that SQL can call.
type Function struct {
	// Name consists of letters, digits and underscores. SQL ignores its case.
	Name string
	// MinArgs and MaxArgs bound the number of arguments, inclusively.
	MinArgs, MaxArgs int
	// Returns is the kind of every result other than NULL. KindNull allows any kind.
	Returns Kind
	// Call computes the result for one row, and must depend on its arguments alone. Any argument may be NULL.
	// The slice is reused for the next row. An error or a panic makes the row's record bad.
	Call func(args []Value) (Value, error)
}

var functions []Function

// Register adds functions to the module. The host checks them when it loads the module.
func Register(more ...Function) { functions = append(functions, more...) }

// appendList writes the ABI's list of functions.
func appendList(dst []byte, functions []Function) []byte {
	for _, f := range functions {
		returns := "any"
		if f.Returns != KindNull {
			returns = f.Returns.String()
		}
		line := f.Name + " " + strconv.Itoa(f.MinArgs) + " " + strconv.Itoa(f.MaxArgs) + " " + returns + "\n"
		dst = append(dst, line...)
	}
	return dst
}
