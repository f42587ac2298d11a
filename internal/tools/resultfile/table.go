package resultfile

import (
	"bufio"
	"cmp"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/tools/replay/spool"
)

const (
	// heldBytes is how much of the results a table holds without a temporary file.
	heldBytes = 1 << 20
	// maxFoundColumns bounds the columns that only the results tell of, since events can bring new names without end.
	maxFoundColumns = 1000
	// restName names the column that has any further ones, as an object.
	restName = "_rest"
)

// table holds results until their columns are known.
type table struct {
	declared Columns
	lines    *spool.Spool
	size     int64 // of the lines

	columns []column       // the declared ones, and then the others in the order in which they were found
	indexes map[string]int // of the columns, by their names in the results
	rest    int            // the index of the column restName, or format.NoColumn
}

// column is a column of a table.
type column struct {
	name     string
	declared *format.Type
}

func newTable(declared Columns) *table {
	t := &table{declared: declared, lines: spool.New(heldBytes), indexes: map[string]int{}, rest: format.NoColumn}
	for _, member := range declared.Type.Members {
		t.addColumn(member.Name, member.Type)
	}
	return t
}

func (t *table) add(lines []byte) (int, error) {
	n, err := t.lines.Write(lines)
	t.size += int64(n)
	return n, err
}

func (t *table) addColumn(name string, declared *format.Type) {
	t.indexes[name] = len(t.columns)
	t.columns = append(t.columns, column{name: name, declared: declared})
}

// columnOf returns the index of the column that takes a member of a result. It adds the column if need be.
func (t *table) columnOf(name string) int {
	if index, isKnown := t.indexes[name]; isKnown {
		return index
	}
	if len(t.columns) < len(t.declared.Type.Members)+maxFoundColumns {
		t.addColumn(strings.Clone(name), nil)
		return len(t.columns) - 1
	}
	if t.rest == format.NoColumn {
		t.rest = len(t.columns)
		t.columns = append(t.columns, column{name: restName})
	}
	return t.rest
}

// eachRow passes on the JSON of each result's cells, by the columns found so far. The cells are valid during the call.
func (t *table) eachRow(take func(cells []string) error) error {
	lines := bufio.NewScanner(io.NewSectionReader(t.lines, 0, t.size))
	lines.Buffer(make([]byte, bufferBytes), math.MaxInt)
	var cells []string
	var rest []byte
	for lines.Scan() && lines.Err() == nil { // after an error, the last line may be cut off
		cells = padWithNulls(cells[:0], len(t.columns))
		rest = append(rest[:0], '{')
		for label, text := range format.Parts(value.Borrow(lines.Bytes())) {
			index := t.columnOf(format.Unquote(label))
			cells = padWithNulls(cells, len(t.columns))
			if index == t.rest {
				rest = append(format.Separate(rest), label+":"+text...)
			} else {
				cells[index] = text
			}
		}
		if len(rest) > 1 {
			cells[t.rest] = string(rest) + "}"
		}
		if err := take(cells); err != nil {
			return err
		}
	}
	return lines.Err()
}

func padWithNulls(cells []string, length int) []string {
	for len(cells) < length {
		cells = append(cells, format.Null)
	}
	return cells
}

// order returns the indexes of the columns found so far, in the order in which a file has them.
func (t *table) order() []int {
	indexes := make([]int, len(t.columns))
	for i := range indexes {
		indexes[i] = i
	}
	star := t.declared.Star
	if star < 0 {
		return indexes
	}
	declared := len(t.declared.Type.Members)
	return slices.Concat(indexes[:star], indexes[declared:], indexes[star:declared])
}

// nameSet holds the names in a file's header.
type nameSet map[string]bool

// claim returns a name for the next column. It is the wanted one, unless that is blank or another column has it.
func (s nameSet) claim(wanted string) string {
	name := wanted
	for number := 2; strings.TrimSpace(name) == "" || s[strings.TrimSpace(name)]; number++ {
		name = cmp.Or(strings.TrimSpace(wanted), "column") + "_" + strconv.Itoa(number)
	}
	s[strings.TrimSpace(name)] = true
	return name
}
