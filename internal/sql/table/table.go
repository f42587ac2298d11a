package table

import (
	"bytes"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
)

// Spec says where a table's rows come from, and what a query needs of them.
type Spec struct {
	// Name is the file's path as the query writes it, or the topic's name.
	Name   string
	IsFile bool
	// Label tells apart two tables of one query whose lookups would be spelled alike. It is otherwise empty.
	Label string
	// Fields are what is read of each row.
	Fields []format.Field
	// Keys are the table's sides of the join's equalities, and Columns are what is kept of a row. Input i of these
	// expressions is Fields[i]. They must not call a user's function.
	Keys, Columns []*expr.Expr
}

// Table is a table that a query joins. Its Spec may grow until it is first loaded or evaluated. From then on it is
// safe for concurrent use.
type Table struct {
	Spec

	current                   atomic.Pointer[contents] // nil until a Loader has published
	lookups, misses, nullKeys atomic.Int64
	// filled has, as its keys, the indexes of the Fields for which some row has had a value.
	filled sync.Map
}

// New returns a Table that has yet to be loaded.
func New(spec Spec) *Table { return &Table{Spec: spec} }

// Column returns an expression for Columns[index] of the row that matches an event, or NULL if none does. keys has the
// event's side of each equality. at is the event's time, as a value of that kind. A file ignores it.
func (t *Table) Column(index int, at *expr.Expr, keys []*expr.Expr) *expr.Expr {
	wanted := t.Columns[index]
	name := fmt.Sprintf("LOOKUP(%s %s)", wanted, t.spelling())
	e := expr.Lookup(name, t, index, wanted.Type, t.arguments(at, keys)...)
	e.Times = wanted.Times.AfterStage()
	return e
}

// Matched returns an expression for whether any row matches an event. Its arguments are those of Column.
func (t *Table) Matched(at *expr.Expr, keys []*expr.Expr) *expr.Expr {
	name := fmt.Sprintf("MATCHED(%s)", t.spelling())
	return expr.Lookup(name, t, expr.MatchColumn, format.TypeOf(value.KindBool), t.arguments(at, keys)...)
}

// arguments returns the arguments of a lookup: the keys and, for a topic, the time.
func (t *Table) arguments(at *expr.Expr, keys []*expr.Expr) []*expr.Expr {
	args := append([]*expr.Expr(nil), keys...)
	if t.IsFile {
		return args
	}
	return append(args, at)
}

// spelling is the table's part of a lookup's spelling. Checkpoints store it, so it must not change. It leaves out the
// Name, so that a file can be renamed.
func (t *Table) spelling() string {
	if t.Label == "" {
		return "BY " + t.keyNames()
	}
	return "IN " + expr.Constant(value.String(t.Label)).String() + " BY " + t.keyNames()
}

func (t *Table) keyNames() string {
	names := make([]string, len(t.Keys))
	for i, key := range t.Keys {
		names[i] = key.String()
	}
	return strings.Join(names, ", ")
}

// HasHad reports whether any row has had a value for Fields[index].
func (t *Table) HasHad(index int) bool {
	_, isFilled := t.filled.Load(index)
	return isFilled
}

// Stats describes a table's published contents, and all its lookups so far.
type Stats struct {
	Loaded bool
	// Rows counts the rows that are not deleted, and Versions all the versions that are held, with tombstones.
	Rows, Versions int
	Bytes          int
	// Unkeyed counts the rows or records that can match nothing, since a part of their key is NULL.
	Unkeyed int
	// Newest is the latest Kafka timestamp of a topic's records, or record.NoTime.
	Newest int64

	// Lookups counts the events that have looked for a row. Misses are those among them that found none.
	Lookups, Misses int64
	// NullKeys counts the events that had no key to look for. They are not among the Lookups.
	NullKeys int64
}

// Stats returns the table's statistics.
func (t *Table) Stats() Stats {
	stats := Stats{Newest: record.NoTime}
	if c := t.current.Load(); c != nil {
		stats = c.stats()
	}
	// Count adds to the lookups first, so that the misses never exceed them.
	stats.Misses = t.misses.Load()
	stats.Lookups = t.lookups.Load()
	stats.NullKeys = t.nullKeys.Load()
	return stats
}

// Count implements expr.Table.
func (t *Table) Count(matches []expr.Match) {
	count := func(m expr.Match) int64 { return int64(bytes.Count(arrow.GetBytes(matches), []byte{byte(m)})) }
	misses := count(expr.Unmatched)
	t.lookups.Add(count(expr.Matched) + misses + count(expr.Forgotten))
	t.misses.Add(misses)
	t.nullKeys.Add(count(expr.NullKey))
}

// Refusal implements expr.Table.
func (t *Table) Refusal(m expr.Match) record.Rejection {
	if m == expr.Unloaded {
		return record.Rejection{Reason: record.FunctionFailed, Detail: "the table " + t.Name + " has not been read"}
	}
	detail := "the event is older than the versions of its row that the table " + t.Name + " still holds"
	return record.Rejection{Reason: record.Late, Detail: detail}
}
