package table

import (
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/format/decode"
	"github.com/sessionizer/sessionizer/internal/format/formattest"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
)

// newTable returns a table with keys and columns that are named in two lists of paths. A name with a dot is a file's.
func newTable(name, keys, columns string) *Table {
	t := New(Spec{Name: name, IsFile: strings.Contains(name, ".")})
	inputs := func(paths string) (exprs []*expr.Expr) {
		for _, path := range strings.Fields(paths) {
			exprs = append(exprs, expr.Input(len(t.Fields), path))
			t.Fields = append(t.Fields, formattest.Fields(path)...)
		}
		return exprs
	}
	t.Keys = inputs(keys)
	t.Columns = inputs(columns)
	return t
}

// event is the time of an event, and its side of the condition.
type event struct {
	at  int64
	key []value.Value
}

// eventAt returns an event with a key whose parts are given in JSON.
func eventAt(at int64, parts ...string) event {
	e := event{at: at}
	for _, part := range parts {
		e.key = append(e.key, format.ValueOf(part))
	}
	return e
}

// reader evaluates all of a table's columns, as a worker would.
type reader struct {
	scope   expr.Scope
	inputs  []column.Column // the time, and then the key
	matched *expr.Evaluator
	columns *expr.List
}

func newReader(t *Table) *reader {
	r := &reader{inputs: column.New(1 + len(t.Keys))}
	at := expr.Input(0, "_time")
	var keys, columns []*expr.Expr
	for i, key := range t.Keys {
		keys = append(keys, expr.Input(1+i, key.String()))
	}
	for i := range t.Columns {
		columns = append(columns, t.Column(i, at, keys))
	}
	r.matched = r.scope.NewEvaluator(t.Matched(at, keys))
	r.columns = r.scope.NewList(columns)
	return r
}

func (r *reader) load(events []event) {
	column.ResetAll(r.inputs)
	for _, e := range events {
		r.inputs[0].Append(value.Time(e.at))
		for i, part := range e.key {
			r.inputs[1+i].Append(part)
		}
	}
}

// noMatch is what read gives for an event that finds no row.
const noMatch = "none"

// read returns, for each event of one batch, the row's columns in JSON, or noMatch, or the reason of a rejection.
func (r *reader) read(events ...event) (rows []string) {
	r.load(events)
	r.scope.Begin(len(events))
	matched := r.matched.Eval(r.inputs, len(events))
	columns := r.columns.Eval(r.inputs, len(events))
	for row := range r.scope.Rows() {
		var texts []string
		isNull := true
		for _, values := range columns {
			texts = append(texts, string(values.At(row).AppendJSON(nil)))
			isNull = isNull && values.At(row).IsNull()
		}
		if isNull && !matched.At(row).IsTrue() {
			texts = []string{noMatch}
		}
		rows = append(rows, strings.Join(texts, ","))
	}
	for _, failure := range r.scope.Failures() {
		rows[failure.Row] = string(failure.Reason)
	}
	return rows
}

// expect checks what some events find. want has their results, with spaces between them.
func expect(t *testing.T, table *Table, want string, events ...event) {
	t.Helper()
	if got := strings.Join(newReader(table).read(events...), " "); got != want {
		t.Errorf("the events find %s, want %s", got, want)
	}
}

// recordAt returns a topic's record. An empty key or value stands for none.
func recordAt(at int64, key, text string) record.Record {
	rec := record.Record{Time: at}
	if key != "" {
		rec.Key = []byte(key)
	}
	if text != "" {
		rec.Value = []byte(text)
	}
	return rec
}

// lines returns the records of a file in JSON Lines.
func lines(texts ...string) (records []record.Record) {
	for _, text := range texts {
		records = append(records, record.Record{Value: []byte(text)})
	}
	return records
}

// addLines adds the rows of a file in JSON Lines.
func addLines(l *Loader, records []record.Record) error {
	decoder := decode.NewDecoder(format.Input{}, l.table.Fields)
	for len(records) > 0 {
		batch, _, _ := decoder.Decode(record.Partition{}, records[:min(len(records), chunkRows)])
		places := make([]int64, batch.Rows)
		if err := l.AddColumns(batch.Columns, batch.Rows, places); err != nil {
			return err
		}
		records = records[batch.Rows:]
	}
	return nil
}

// add adds records that are all sound to a file, or to a topic's partition 0.
func add(t testing.TB, l *Loader, records ...record.Record) {
	t.Helper()
	if l.table.IsFile {
		if err := addLines(l, records); err != nil {
			t.Fatal(err)
		}
		return
	}
	progress, err := l.AddRecords(record.Partition{}, records)
	if err != nil || progress.Records != len(records) || len(progress.Rejected) > 0 {
		t.Fatalf("adding %d records gives %+v and %v", len(records), progress, err)
	}
}

// load publishes JSON records as a table's contents.
func load(t testing.TB, table *Table, records ...record.Record) *Loader {
	t.Helper()
	l := table.NewLoader(format.Input{}, 0)
	add(t, l, records...)
	l.Publish()
	return l
}
