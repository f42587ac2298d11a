package preview

import (
	"slices"
	"strings"

	"github.com/sessionizer/sessionizer/internal/base/terminal"
)

// Widths, in cells of the terminal.
const (
	gutter = 2
	// A column is left out rather than cut to less than minColumnWidth. A stamp is of no use in
	// part, so it keeps up to minStampWidth.
	minColumnWidth = 10
	minStampWidth  = 32
	maxCellWidth   = 1000
)

// column is a heading, with the width that its cells need or are given.
type column struct {
	heading
	width  int
	number bool
}

// layout is the columns that fit a screen.
type layout struct {
	shown  []column
	hidden string // the names of the columns that are left out
}

// fit cuts the widest columns first. If that is not enough it leaves columns out, from the right:
// first the query's own, except for the first one, and then the stamps.
func fit(columns []column, screenWidth int) layout {
	var own, stamps []column
	for _, c := range columns {
		if c.stamp {
			stamps = append(stamps, c)
		} else {
			own = append(own, c)
		}
	}
	shown := slices.Concat(own, stamps)
	cut := func(c column, limit int) int {
		if c.stamp {
			limit = max(limit, minStampWidth)
		}
		return min(c.width, limit, screenWidth)
	}
	fits := func(limit int) bool {
		total := -gutter
		for _, c := range shown {
			total += gutter + cut(c, limit)
		}
		return total <= screenWidth
	}
	var hidden []string
	for last := len(own) - 1; !fits(minColumnWidth); last-- {
		i := last
		if last < 1 {
			i = len(shown) - 1
		}
		hidden = slices.Insert(hidden, 0, shown[i].name)
		shown = slices.Delete(shown, i, i+1)
	}
	limit := minColumnWidth
	for limit < screenWidth && fits(limit+1) {
		limit++
	}
	for i, c := range shown {
		shown[i].width = cut(c, limit)
	}
	return layout{shown: shown, hidden: strings.Join(hidden, ", ")}
}

func (l layout) equal(other layout) bool {
	return l.hidden == other.hidden && slices.Equal(l.shown, other.shown)
}

// line sets a text in each column.
func (l layout) line(textOf func(column) string) string {
	var line strings.Builder
	for _, c := range l.shown {
		text := terminal.Clip(textOf(c), c.width)
		before := 0
		after := c.width - terminal.Width(text)
		if c.number {
			before, after = after, before
		}
		line.WriteString(strings.Repeat(" ", before) + text + strings.Repeat(" ", after+gutter))
	}
	return strings.TrimRight(line.String(), " ")
}
