package preview

import (
	"slices"
	"strings"

	"github.com/sessionizer/sessionizer/internal/base/terminal"
)

const (
	gutter    = 2
	narrowest = 10 // a column is left out rather than cut to less
	stampRoom = 32 // the same for a stamp, which is of no use in part
	widest    = 1000
)

// column is a heading, with what its cells need or are given.
type column struct {
	heading
	width  int
	number bool
}

// layout is the columns that fit a screen.
type layout struct {
	shown  []column
	hidden string // the names of the others
}

// fit cuts the widest columns first. If that is not enough it leaves some out from
// the right: the query's but for the first, and then the stamps.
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
	cut := func(c column, most int) int {
		if c.stamp {
			most = max(most, stampRoom)
		}
		return min(c.width, most, screenWidth)
	}
	fits := func(most int) bool {
		total := -gutter
		for _, c := range shown {
			total += gutter + cut(c, most)
		}
		return total <= screenWidth
	}
	var hidden []string
	for last := len(own) - 1; !fits(narrowest); last-- {
		i := last
		if last < 1 {
			i = len(shown) - 1
		}
		hidden = slices.Insert(hidden, 0, shown[i].name)
		shown = slices.Delete(shown, i, i+1)
	}
	most := narrowest
	for most < screenWidth && fits(most+1) {
		most++
	}
	for i, c := range shown {
		shown[i].width = cut(c, most)
	}
	return layout{shown, strings.Join(hidden, ", ")}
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
