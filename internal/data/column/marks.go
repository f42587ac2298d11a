package column

import "github.com/sessionizer/sessionizer/internal/data/value"

// Hardly any value has marks. A column therefore keeps them in a separate slice, which reaches only as far as the
// last marked row, and At and Append leave them out.

// HasMarks reports whether any row may have marks. A false answer is certain.
func (c *Column) HasMarks() bool { return len(c.marks) > 0 }

// Marks returns the marks of a row.
func (c *Column) Marks(row int) value.Marks {
	if row < len(c.marks) {
		return c.marks[row]
	}
	return 0
}

// Mark adds marks to a row.
func (c *Column) Mark(row int, marks value.Marks) {
	if marks != 0 {
		c.marks = append(c.marks, make([]value.Marks, max(0, row+1-len(c.marks)))...)
		c.marks[row] |= marks
	}
}

// MarkLike adds the marks of another column's rows to the rows from first on.
func (c *Column) MarkLike(first int, other *Column) {
	for row, marks := range other.marks {
		if first+row < c.Len() {
			c.Mark(first+row, marks)
		}
	}
}

// MarkedAt returns the value of a row with its marks.
func (c *Column) MarkedAt(row int) value.Marked {
	return value.Marked{Value: c.At(row), Marks: c.Marks(row)}
}

// AppendMarked adds a row with a copy of v and its marks.
func (c *Column) AppendMarked(v value.Marked) {
	c.Append(v.Value)
	if v.Marks != 0 {
		c.Mark(c.Len()-1, v.Marks)
	}
}
