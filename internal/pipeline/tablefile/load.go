package tablefile

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/sessionizer/sessionizer/internal/base/suggest"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/sql/parse"
	"github.com/sessionizer/sessionizer/internal/sql/plan"
	"github.com/sessionizer/sessionizer/internal/sql/table"
)

// Room returns an error, with advice, if the process has no room for more bytes beside all that it holds.
// growth is by how much the table that is being read exceeds the copy that it is to replace.
type Room func(moreBytes, growth int64) error

// roomStepBytes is how much a table may grow before Room is asked again.
const roomStepBytes = 1 << 20

// noRoomError is an error of Room's. Unlike a mistake in a file, it may pass by itself.
type noRoomError struct{ error }

func (e noRoomError) Unwrap() error { return e.error }

// attempt is one reading of a file.
type attempt struct {
	file     *os.File
	room     Room // or nil
	zone     *time.Location
	isReload bool

	warnings  []string
	publishes []func() // put what has been read in use
}

func (a *attempt) warn(message string) { a.warnings = append(a.warnings, message) }

func (a *attempt) needRoom(bytes, growth int64) error {
	if a.room == nil {
		return nil
	}
	if err := a.room(bytes, growth); err != nil {
		return noRoomError{err}
	}
	return nil
}

// loadTables reads the file once for each of the tables that the query makes of it.
func (a *attempt) loadTables(ctx context.Context, tables []*plan.Table) error {
	for _, t := range tables {
		if _, err := a.file.Seek(0, io.SeekStart); err != nil {
			return err
		}
		if err := a.loadTable(ctx, t); err != nil {
			return err
		}
	}
	return nil
}

func (a *attempt) loadTable(ctx context.Context, t *plan.Table) error {
	var paths []format.Path
	for _, field := range t.Fields {
		paths = append(paths, field.Path)
	}
	source, err := openRows(a.file, paths, a.zone, a.warn)
	if err != nil {
		return err
	}
	if source.kind.DeclaresColumns() {
		if err := checkColumns(t, source, a.file.Name()); err != nil {
			return err
		}
	}

	loader := t.NewLoader(format.Input{}, 0)
	loader.PlaceUnit = source.kind.PlaceUnit()
	rows, err := a.addRows(ctx, loader, source, t.Stats().Bytes)
	switch {
	case err != nil:
		return err
	case rows == 0 && a.isReload:
		return errors.New("it has no rows")
	case rows == 0:
		a.warn("it has no rows, so no event has a match")
	default:
		err = checkColumns(t, source, a.file.Name())
	}
	if !a.isReload {
		a.warnings = append(a.warnings, t.Ambiguities(source.Names())...)
	}
	a.publishes = append(a.publishes, loader.Publish)
	return err
}

// addRows returns how many rows the file has. replacedBytes is the size of the copy that is in use.
func (a *attempt) addRows(
	ctx context.Context, loader *table.Loader, source openFile, replacedBytes int,
) (count int, err error) {
	granted := 0
	err = source.eachBatch(func(rows *format.Rows) error {
		if held := loader.Bytes(); held >= granted && rows.Len() > 0 {
			granted = held + roomStepBytes
			// An index that grows is held twice for a moment.
			if err := a.needRoom(int64(roomStepBytes+held/4), int64(held-replacedBytes)); err != nil {
				return fmt.Errorf("after %d rows, %w", count, err)
			}
		}
		count += rows.Len()
		return errors.Join(ctx.Err(), loader.AddColumns(rows.Columns, rows.Len(), rows.Places))
	})
	return count, err
}

// checkColumns returns an error, at its place in the query, for each column that a file lacks.
func checkColumns(t *plan.Table, source openFile, path string) error {
	var mistakes []error
	for i, field := range t.Fields {
		if len(field.Path) > 0 && !field.Optional && !source.Has(i) {
			mistakes = append(mistakes, lackedColumn(t.FieldsAt[i], field.Path.String(), path, source.Names()))
		}
	}
	return errors.Join(mistakes...)
}

func lackedColumn(at parse.Span, name, path string, names []string) error {
	return &parse.Error{At: at, Message: fmt.Sprintf("%s has no column %s%s", path, name, hint(name, names))}
}

// hint suggests one of a file's columns, or else lists the first few.
func hint(name string, names []string) string {
	const maxListed = 12
	if suggestion := suggest.Hint(name, names); suggestion != "" || len(names) == 0 {
		return suggestion
	}
	if len(names) > maxListed {
		names = append(names[:maxListed], "...")
	}
	return fmt.Sprintf("; it has %.400s", strings.Join(names, ", "))
}

// loadWhole gives a function all of the file, unless the file changes meanwhile.
func (a *attempt) loadWhole(load func(content []byte) error, isUnchanged func() bool) error {
	info, err := a.file.Stat()
	if err != nil {
		return err
	}
	if err := a.needRoom(info.Size(), 0); err != nil {
		return err
	}

	content := make([]byte, info.Size())
	if _, err := io.ReadFull(a.file, content); err != nil || !isUnchanged() {
		return err
	}
	return load(content)
}
