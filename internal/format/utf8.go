package format

import "github.com/sessionizer/sessionizer/internal/data/column"

// IsUTF8 is column.Column.IsUTF8.
func IsUTF8(c *column.Column, first int) bool { return c.IsUTF8(first) }
