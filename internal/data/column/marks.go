package column

import "github.com/sessionizer/sessionizer/internal/data/value"

// Nearly no value has marks. So they lie beside a column's rows, only as far as the
// last that has any, and At and Append leave them out.

// HasMarks reports false only if no row has any.
func (c *Column) HasMarks() bool { return len(c.marks) > 0 }

// Marks returns those of a row.
func (c *Column) Marks(row int) value.Marks {
	if row < len(c.marks) {
		return c.marks[row]
	}
	return 0
}

// Mark adds to those of a row.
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

// MarkedAt is At with the marks.
func (c *Column) MarkedAt(row int) value.Marked {
	return value.Marked{Value: c.At(row), Marks: c.Marks(row)}
}

// AppendMarked is Append with the marks.
func (c *Column) AppendMarked(v value.Marked) {
	c.Append(v.Value)
	if v.Marks != 0 {
		c.Mark(c.Len()-1, v.Marks)
	}
}

// Tag turns the kinds into tags, so that an Arrow array of the column has the marks.
// It is then of no other use until Reset.
func (c *Column) Tag() {
	for row := range c.marks {
		c.kinds[row] = value.Kind(c.MarkedAt(row).Tag())
	}
}

// Untag undoes Tag for a View.
func (c *Column) Untag() {
	tags := c.kinds
	c.kinds = make([]value.Kind, len(tags))
	c.marks = make([]value.Marks, len(tags))
	for row, tag := range tags {
		c.kinds[row], c.marks[row] = value.SplitTag(byte(tag))
	}
}
