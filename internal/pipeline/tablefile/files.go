package tablefile

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/sessionizer/sessionizer/internal/sql/plan"
)

// lookInterval is how often a file's stamp is looked at.
const lookInterval = 500 * time.Millisecond

// Options says where a plan's files are, and how to read them.
type Options struct {
	QueryFile string         // or ""
	GeoIPFile string         // it must be set if the plan calls geoip
	Zone      *time.Location // of the local times that a schema declares; nil means UTC
	Room      Room           // or nil for no limit
	Log       *slog.Logger
}

// Files are those that a plan reads: its tables, and the database of geoip.
type Files struct {
	tables []*watched
	all    []*watched
}

// Status describes a table's file.
type Status struct {
	Name    string    // as the query writes it
	ReadAt  time.Time // when the version in use was read
	Problem error     // why the file as it is now is not in use, or nil
}

// New returns the files of a plan, none of which has been read.
func New(p *plan.Plan, options Options) *Files {
	f := &Files{}
	joins := map[string][]*plan.Table{}
	for _, t := range p.Tables {
		if !t.IsFile {
			continue
		}
		if joins[t.Name] == nil {
			f.tables = append(f.tables, &watched{
				name:    t.Name,
				what:    "the table",
				path:    Locate(t.Name, options.QueryFile),
				load:    func(ctx context.Context, a *attempt) error { return a.loadTables(ctx, joins[t.Name]) },
				options: options,
			})
		}
		joins[t.Name] = append(joins[t.Name], t)
	}

	f.all = slices.Clone(f.tables)
	if p.GeoIP != nil {
		w := &watched{what: "SESSIONIZER_GEOIP_FILE", path: options.GeoIPFile, options: options}
		w.load = func(_ context.Context, a *attempt) error { return a.loadWhole(p.GeoIP.Load, w.isUnchanged) }
		f.all = append(f.all, w)
	}
	return f
}

// Read reads every file as it is now, and returns all their errors.
func (f *Files) Read(ctx context.Context) error {
	var mistakes []error
	for _, w := range f.all {
		w.seen = stampOf(w.path)
		mistakes = append(mistakes, w.read(ctx, time.Now()))
	}
	return errors.Join(mistakes...)
}

// ReadWhenQuiet is like Read, but first waits for a file that may still be being written.
func (f *Files) ReadWhenQuiet(ctx context.Context) error {
	var mistakes []error
	for _, w := range f.all {
		mistakes = append(mistakes, w.readWhenQuiet(ctx))
	}
	return errors.Join(mistakes...)
}

func (w *watched) readWhenQuiet(ctx context.Context) error {
	const (
		interval    = usualQuiet / 10
		noticedWait = 3 * usualQuiet
	)
	began := time.Now()
	w.seen = stampOf(w.path)
	w.seenSince = w.seen.since(began)

	for waited := time.Duration(0); waited < maxUnrest; waited += interval {
		if now := time.Now(); w.isDue(now) || w.seen == (stamp{}) {
			if err := w.read(ctx, now); !errors.Is(err, errChanging) {
				return err
			}
		}
		if waited == noticedWait {
			w.options.Log.Info("waiting for a file that is being written", slog.String("file", w.path))
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(interval):
		}
	}
	return w.explain(errChanging)
}

// Watch reads each file again when it changes, until the context ends. The files must have been read. If there are
// none, it returns at once.
func (f *Files) Watch(ctx context.Context) {
	if len(f.all) == 0 {
		return
	}
	ticker := time.NewTicker(lookInterval)
	defer ticker.Stop()

	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			for _, w := range f.all {
				w.refresh(ctx, time.Now())
			}
		}
	}
}

// Status describes each table's file, in the order of the query. Any goroutine may call it.
func (f *Files) Status() (statuses []Status) {
	for _, w := range f.tables {
		statuses = append(statuses, w.status())
	}
	return statuses
}
