package follow

import (
	"fmt"
	"sync/atomic"

	"github.com/sessionizer/sessionizer/internal/base/retry"
	"github.com/sessionizer/sessionizer/internal/base/terminal"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/format/decode"
	"github.com/sessionizer/sessionizer/internal/sql/table"
)

// topic is one topic, and the tables that its records fill.
type topic struct {
	name    string
	id      [16]byte // zero until a broker has given it
	loaders []*loader

	// These have an element for each partition that is known.
	positions []int64 // the next offset to read
	ends      []int64 // what the catch-up in progress must reach

	open             map[int32]openTransaction // by partition
	hasCheckedFields bool

	// Status reads these.
	badRecords atomic.Int64
	obstacle   atomic.Pointer[string]          // nil unless a catch-up waits for the topic
	longOpen   atomic.Pointer[openTransaction] // nil unless one has long been open
}

// loader fills one table.
type loader struct {
	*table.Loader
	table Table

	values   int64  // how many records with a value it has been given
	rejected int64  // how many records it has left out
	firstBad string // where the first of those is, and what is wrong with it

	wasTooLarge bool // after the last records
}

// count notes what AddRecords has done with some records.
func (l *loader) count(from record.Partition, records []record.Record, progress table.Progress) {
	for i := range progress.Records {
		if len(records[i].Value) > 0 {
			l.values++
		}
	}
	if l.rejected == 0 && len(progress.Rejected) > 0 {
		bad := progress.Rejected[0]
		l.firstBad = fmt.Sprintf("%s (%s: %s)", records[bad.Row].Origin(from), bad.Reason, terminal.Printable(bad.Detail))
	}
	l.rejected += int64(len(progress.Rejected))
}

func newTopic(name string) *topic { return &topic{name: name, open: map[int32]openTransaction{}} }

func (t *topic) add(joined Table) {
	t.loaders = append(t.loaders, &loader{Loader: joined.NewLoader(joined.Input, 0), table: joined})
}

// offsetsLeft returns how far the topic is from its ends.
func (t *topic) offsetsLeft() (left int64) {
	for number, end := range t.ends {
		left += max(0, end-t.positions[number])
	}
	return left
}

func (t *topic) setObstacle(obstacle string) { t.obstacle.Store(&obstacle) }

// checkID fails if an id shows that the topic is another one than that whose rows the tables have.
func (t *topic) checkID(id [16]byte) error {
	if record.Recreated(t.id, id) {
		return retry.Fatal(fmt.Errorf("the topic of table %s has been deleted and created again; "+
			"start again once the new topic has its rows", t.name))
	}
	if t.id == [16]byte{} {
		t.id = id
	}
	return nil
}

// checkReadable fails if the topic has records and all are bad, since no event would then find a row.
func (t *topic) checkReadable() error {
	for _, l := range t.loaders {
		if l.rejected > 0 && l.rejected >= l.values && l.Stats().Rows == 0 {
			return retry.Fatal(fmt.Errorf("no record of table %s can be read as %s; "+
				"SESSIONIZER_TABLE_FORMATS=%[1]s=FORMAT gives it another format. The first is at %[3]s",
				t.name, l.table.Input.Value.Format, l.firstBad))
		}
	}
	return nil
}

// checkFields warns of the fields that the query names and no row has had. It does so once, when there are rows.
func (f *Follower) checkFields(t *topic) {
	if t.hasCheckedFields {
		return
	}
	for _, l := range t.loaders {
		missing, records := decode.MissingFields(l.SeenFields())
		t.hasCheckedFields = records > 0
		for _, field := range missing {
			if field == decode.PrefixedKey {
				f.Logger.Warn("a table's keys are read as text, but seem to have the schema registry's prefix; "+
					"SESSIONIZER_TABLE_FORMATS=TOPIC=FORMAT/KEY_FORMAT decodes them", "topic", t.name)
				continue
			}
			details := []any{"topic", t.name, "field", field.Field, "records", records}
			if field.Nearest != "" {
				details = append(details, "did_you_mean", field.Nearest)
			}
			f.Logger.Warn("the query names a field that no row of the table has had", details...)
		}
	}
}
