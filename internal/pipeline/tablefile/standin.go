package tablefile

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"

	"github.com/sessionizer/sessionizer/internal/base/timetext"
	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/format/decode"
	"github.com/sessionizer/sessionizer/internal/format/json"
	"github.com/sessionizer/sessionizer/internal/format/rowfile"
	"github.com/sessionizer/sessionizer/internal/sql/plan"
	"github.com/sessionizer/sessionizer/internal/sql/table"
)

// StandIn is a file that stands in for a table's topic. Each row is a record of the topic (records.go).
type StandIn struct {
	Path string
	// Value and Key are the formats of the topic's records. A file has Avro and Protobuf as JSON.
	Value, Key format.Format
	// Times reads the rows' Kafka timestamps.
	Times timetext.Format
	Log   *slog.Logger
}

// Load fills the tables that a query makes of the topic. The file is read once, so it may be a pipe.
func (s StandIn) Load(tables []*plan.Table) error {
	if err := s.load(tables); err != nil {
		return explain("the table", s.Path, err)
	}
	return nil
}

func (s StandIn) warn(message string) { s.Log.Warn("the table " + s.Path + ": " + message) }

func (s StandIn) load(tables []*plan.Table) error {
	file, err := os.Open(s.Path)
	if err != nil {
		return err
	}
	defer file.Close()

	paths := []format.Path{nil}
	fillers := make([]*filler, len(tables))
	for i, t := range tables {
		fillers[i] = &filler{Table: t, firstPath: len(paths)}
		for _, field := range t.Fields {
			paths = append(paths, field.Path)
		}
	}

	maker := recordMaker{times: s.Times, needsKey: slices.ContainsFunc(tables, readsKey), warn: s.warn}
	source, err := openRows(file, paths, s.Times.Zone(), s.warn)
	if err == nil {
		maker.hasAllColumns = source.kind != format.JSONFile
		err = source.eachBatch(func(rows *format.Rows) error { return s.addRows(rows, source, &maker, fillers) })
	}
	if err != nil && !errors.Is(err, rowfile.ErrEmpty) {
		return err
	}

	for _, f := range fillers {
		if err := s.finish(f, source, &maker); err != nil {
			return err
		}
	}
	return nil
}

func readsKey(t *plan.Table) bool {
	return slices.ContainsFunc(t.Fields, func(field format.Field) bool { return field.Part == format.FromKey })
}

// filler fills one of the tables.
type filler struct {
	*plan.Table
	firstPath int           // the index, among the file's paths, of the path of the table's first field
	loader    *table.Loader // nil before the first row
	// takesColumns means that the fields come from the file's own columns, which keep their types, rather than from
	// the records' JSON.
	takesColumns bool
}

func (s StandIn) addRows(rows *format.Rows, source openFile, maker *recordMaker, fillers []*filler) error {
	records, err := maker.recordsOf(rows, source.kind.PlaceUnit())
	if err != nil || len(records) == 0 {
		return err
	}

	for _, f := range fillers {
		if f.loader == nil {
			f.loader = f.NewLoader(s.input(f.Table, maker.isDump), 0)
			f.takesColumns = source.kind.DeclaresColumns() && !maker.isDump
		}
		if f.takesColumns {
			err = f.addColumns(rows, records)
		} else {
			err = f.addRecords(records, source.kind.PlaceUnit())
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// input returns how the records that a file gives are written.
func (s StandIn) input(t *plan.Table, isDump bool) format.Input {
	in := format.Input{Zone: s.Times.Zone()}
	entersKey := func(field format.Field) bool { return field.Part == format.FromKey && len(field.Path) > 0 }
	if slices.ContainsFunc(t.Fields, entersKey) {
		in.Key.Format = format.JSON
	}
	if !isDump {
		return in
	}

	if s.Value == format.ConnectJSON || s.Value == format.RawString {
		in.Value.Format = s.Value
	}
	if s.Key == format.ConnectJSON || s.Key == format.JSON {
		in.Key.Format = s.Key
	}
	return in
}

func (f *filler) addRecords(records []record.Record, unit string) error {
	progress, err := f.loader.AddRecords(record.Partition{Topic: f.Name}, records)
	if len(progress.Rejected) > 0 {
		first := progress.Rejected[0]
		return fmt.Errorf("%s %d: %s", unit, records[first.Row].Offset, first.Cause())
	}
	return err
}

func (f *filler) addColumns(rows *format.Rows, records []record.Record) error {
	parseJSON := json.NewParser()
	fields := column.New(len(f.Fields))
	for i, field := range f.Fields {
		if field.Part == format.FromValue {
			fields[i] = rows.Columns[f.firstPath+i]
			continue
		}
		for row := range records {
			fields[i].Append(partOf(&records[row], field, parseJSON))
		}
	}

	versions := make([]table.Version, len(records))
	for row, rec := range records {
		versions[row] = table.Version{Key: rec.Key, Time: rec.Time, Deleted: table.IsDeletion(rec.Value)}
	}
	return f.loader.AddVersions(fields, versions)
}

// partOf returns a field of a record that is not inside the record's value.
func partOf(rec *record.Record, field format.Field, parseJSON func(string) value.Value) value.Value {
	switch {
	case field.Part == format.FromRecord && rec.Value != nil:
		return value.JSON(value.Borrow(rec.Value))
	case field.Part == format.FromKafkaTime && rec.Time != record.NoTime:
		return value.Time(rec.Time)
	case field.Part != format.FromKey || rec.Key == nil:
		return value.Null
	}

	key := value.String(value.Borrow(rec.Key))
	if len(field.Path) > 0 {
		key = parseJSON(key.Text)
	}
	return format.Follow(key, field.Path)
}

// finish publishes a table, and says what about the file may not be as its user thinks.
func (s StandIn) finish(f *filler, source openFile, maker *recordMaker) error {
	if f.loader == nil {
		s.warn("it has no rows, so no event has a match")
		f.NewLoader(format.Input{}, 0).Publish()
		return nil
	}

	for i, field := range f.Fields {
		if f.takesColumns && field.Part == format.FromValue && !field.Optional && !source.Has(f.firstPath+i) {
			name := field.Path.String()
			return fmt.Errorf("it has no column %s%s", name, hint(name, source.Names()))
		}
	}
	// A topic's records may lack a field, so a dump of them may too.
	missing, _ := decode.MissingFields(f.loader.SeenFields())
	for _, field := range missing {
		message := "no row has " + field.Field
		if field.Nearest != "" {
			message += "; did you mean " + field.Nearest + "?"
		}
		s.warn(message)
	}

	if !maker.isDump {
		for _, ambiguity := range f.Ambiguities(source.Names()) {
			s.warn(ambiguity)
		}
	}

	f.loader.Publish()
	if stats := f.Stats(); !maker.hasTimes && stats.Rows+stats.Unkeyed < maker.count {
		s.warn("some keys have several rows, and the last of those counts at all times; " +
			"a column _kafka_time would say from when each row counts")
	}
	return nil
}
