package profile

import (
	"cmp"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/sessionizer/sessionizer/internal/base/timetext"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/tools/eventfile"
	"github.com/sessionizer/sessionizer/internal/tools/replay/timesort"
)

// measurement is the second reading of the events, which looks only at the key and the time. It takes the events that
// replay would put in sessions.
type measurement struct {
	key, time  *field
	timeFormat timetext.Format
	latest     int64 // inclusive

	// These count the events that are left out, by the first cause that applies.
	nullKeys, emptyKeys, damagedKeys, untimed, future int64

	order  order
	sorter *keySorter
	pauses pauses

	text []byte // scratch
}

func measure(files []eventfile.File, key, time *field, options Options) (*measurement, error) {
	m := &measurement{
		key:        key,
		time:       time,
		timeFormat: time.times.best().format,
		latest:     timetext.Latest,
		order:      newOrder(),
		sorter:     newKeySorter(cmp.Or(options.SortLimits, timesort.DefaultLimits)),
	}
	defer m.sorter.close()
	if options.MaxFuture > 0 {
		m.latest = options.Now + options.MaxFuture
	}

	// The survey has reported the bad rows and the warnings.
	visitor := eventfile.Visitor{
		Event: m.addRecord,
		Bad:   func(*format.BadRow) {},
		Warn:  func(string) {},
	}
	for _, file := range files {
		m.order.beginFile()
		if err := file.ReadEvents(options.TimeFormat.Zone(), visitor); err != nil {
			return nil, err
		}
	}

	if err := m.sorter.each(m.pauses.add); err != nil {
		return nil, err
	}
	m.pauses.endKey()
	return m, nil
}

// events returns the number of events that have been taken.
func (m *measurement) events() int64 { return m.order.events }

// array returns the array whose elements are the events, or nil if the records are.
func (m *measurement) array() *field { return cmp.Or(m.time.array, m.key.array) }

func (m *measurement) addRecord(record value.Value) error {
	key := format.Follow(record, m.key.path)
	time := m.time.timeIn(record)
	if m.array() == nil {
		return m.addEvent(key, time, record.IsRepaired())
	}

	array := format.Follow(record, m.array().path)
	if !format.IsArray(array) {
		return nil
	}
	for _, text := range format.Parts(array.Text) {
		element := format.ValueOf(text)
		if m.key.array != nil {
			key = format.Follow(element, m.key.path)
		}
		if m.time.array != nil {
			time = m.time.timeIn(element)
		}
		if err := m.addEvent(key, time, record.IsRepaired()); err != nil {
			return err
		}
	}
	return nil
}

func (m *measurement) addEvent(key, time value.Value, isRepaired bool) error {
	m.text = key.AppendKey(m.text[:0])
	text := value.Borrow(m.text)
	reading, isTimed := time.ReadTime(m.timeFormat)
	if isTimed && reading.First <= m.latest {
		m.order.pass(reading.First)
	}

	switch {
	case key.IsNull():
		m.nullKeys++
	case text == "":
		m.emptyKeys++
	case isRepaired && strings.Contains(text, value.Replacement):
		m.damagedKeys++
	case !isTimed:
		m.untimed++
	case reading.First > m.latest:
		m.future++
	default:
		hash := xxhash.Sum64String(text)
		m.order.add(hash, reading.First)
		return m.sorter.add(keyedTime{hash: hash, time: reading.First, name: text})
	}
	return nil
}
