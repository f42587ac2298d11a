// Package json reads and writes JSON.
package json

import "github.com/sessionizer/sessionizer/internal/format"

// The encoders.
type (
	ResultEncoder = format.JSONEncoder
	PlainEncoder  = format.PlainEncoder
)

// The functions.
var (
	NewResultEncoder = format.NewJSONEncoder
	AppendRetraction = format.AppendRetraction
	AppendWindow     = format.AppendWindow
	NewParser        = format.NewJSONParser
)
