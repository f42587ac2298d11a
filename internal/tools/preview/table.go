package preview

import (
	"bufio"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/sessionizer/sessionizer/internal/base/terminal"
	"github.com/sessionizer/sessionizer/internal/engine"
	"github.com/sessionizer/sessionizer/internal/format"
)

// Screen returns a terminal's present size. Both numbers are above zero.
type Screen func() (width, height int)

// With SELECT *, events decide how many columns there are, so those have a limit too.
const (
	maxColumns     = 256
	maxWaitingRows = 1024
)

// table learns its columns from the results. They only grow, and the header is
// repeated when they change or it has scrolled away.
type table struct {
	out     *bufio.Writer
	job     *engine.Job
	screen  Screen
	columns []column
	waiting []map[heading]string
	layout  layout // of the last header
	rows    int    // printed since the last header
}

// NewTable returns a Printer for a person. screen is nil if there is no terminal.
func NewTable(w io.Writer, job *engine.Job, screen Screen) Printer {
	if screen == nil {
		screen = func() (int, int) { return maxCellWidth, math.MaxInt }
	}
	return &table{out: bufio.NewWriterSize(w, 64<<10), job: job, screen: screen}
}

func (t *table) Print(results *format.Results) {
	for i := range results.Len() {
		t.addRow(cellsOf(results, i, t.job))
	}
}

func (t *table) addRow(cells []cell) {
	row := map[heading]string{}
	for _, c := range cells {
		i := slices.IndexFunc(t.columns, func(known column) bool { return known.heading == c.heading })
		if i < 0 && len(t.columns) >= maxColumns && !c.stamp {
			continue
		}
		if i < 0 {
			i = len(t.columns)
			t.columns = append(t.columns, column{heading: c.heading, width: max(1, terminal.Width(c.name))})
		}
		known := &t.columns[i]
		known.width = max(known.width, terminal.Width(c.text))
		known.number = known.number || c.number
		row[c.heading] = c.text
	}
	t.waiting = append(t.waiting, row)
	if len(t.waiting) == maxWaitingRows {
		t.draw()
	}
}

func (t *table) Flush() error {
	if len(t.waiting) > 0 {
		t.draw()
	}
	return t.out.Flush()
}

func (t *table) draw() {
	const (
		headerLines = 5
		fewestRows  = 10
	)
	width, height := t.screen()
	fitted := fit(t.columns, width)
	changed := !fitted.equal(t.layout)
	t.layout = fitted
	for _, row := range t.waiting {
		if changed || t.rows >= max(height-headerLines, fewestRows) {
			t.drawHeader(width)
		}
		fmt.Fprintln(t.out, t.layout.line(func(c column) string { return row[c.heading] }))
		changed = false
		t.rows++
	}
	t.waiting = nil
}

func (t *table) drawHeader(width int) {
	if t.rows > 0 {
		fmt.Fprintln(t.out)
	}
	t.rows = 0
	if t.layout.hidden != "" {
		fmt.Fprintln(t.out, terminal.Clip("Only --json has room for "+t.layout.hidden, width))
	}
	fmt.Fprintln(t.out, t.layout.line(func(c column) string { return c.name }))
	fmt.Fprintln(t.out, t.layout.line(func(c column) string { return strings.Repeat("-", c.width) }))
}
