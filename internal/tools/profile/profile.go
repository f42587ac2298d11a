// Package profile answers a new user's first questions about some events: which field is the key, which is the time,
// how far the events are out of order, and which gap suits them.
//
// It reads the events twice. The survey (survey.go) keeps a few figures about every field, from which the time and the
// key are chosen. The measurement (measure.go) then sorts the events' keys and times, in temporary files if they are
// many. So memory is bounded, and the pauses and sessions are exact in any order of rows. The only estimates are the
// survey's counts of distinct values.
package profile

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/sessionizer/sessionizer/internal/base/timetext"
	"github.com/sessionizer/sessionizer/internal/tools/eventfile"
	"github.com/sessionizer/sessionizer/internal/tools/replay/spool"
	"github.com/sessionizer/sessionizer/internal/tools/replay/timesort"
)

// heldPipeBytes is how much of a pipe is held without a temporary file.
const heldPipeBytes = 4 << 20

// Options says what is known about the events beforehand.
type Options struct {
	// Key and Time name the fields, or are empty for a guess.
	Key, Time string
	// TimeFormat has the zone of the times that state none. If it is auto, some common patterns are tried too.
	TimeFormat timetext.Format
	// Now is the time of day, in microseconds.
	Now int64
	// MaxFuture is how many microseconds an event may be ahead of Now, or 0 for any.
	MaxFuture int64
	// Warn takes the readers' warnings.
	Warn func(message string)
	// SortLimits bound the memory for sorting. The zero value stands for timesort.DefaultLimits.
	SortLimits timesort.Limits
}

// Profile is what has been found out about some events.
type Profile struct {
	survey *survey
	// These have the likeliest field first. keys is empty until a time has been chosen.
	times, keys []candidate
	// These are nil until they have been chosen or measured.
	time, key *candidate
	measured  *measurement

	isStream bool // whether some input is a pipe, which replay does not sort
}

// Run profiles the events of some files. If it finds no time or no key, it returns both an error and the Profile so
// far, which shows the fields that were passed over.
func Run(files []eventfile.File, options Options) (*Profile, error) {
	p := &Profile{survey: newSurvey(options)}
	files = slices.Clone(files)
	for i, file := range files {
		if file.IsRegular {
			continue
		}
		p.isStream = true
		held := spool.New(heldPipeBytes)
		defer held.Close()
		if err := hold(&files[i], held); err != nil {
			return nil, explain(err)
		}
	}

	if err := p.survey.read(files); err != nil {
		return nil, explain(err)
	}
	if err := p.chooseTime(options); err != nil {
		return p, err
	}
	if err := p.chooseKey(options); err != nil {
		return p, err
	}

	measured, err := measure(files, p.key.field, p.time.field, options)
	if err != nil {
		return nil, explain(err)
	}
	if err := p.checkRepeats(measured); err != nil {
		return p, err
	}
	p.measured = measured
	return p, nil
}

// checkRepeats returns an error if the events have no pauses to show.
func (p *Profile) checkRepeats(m *measurement) error {
	key := p.key.field.label()
	switch {
	case m.events() == 0 && m.future > 0:
		return fmt.Errorf("the times in %s are ahead of the clock; --time FIELD names another field, "+
			"and SESSIONIZER_MAX_FUTURE=0 accepts them", p.time.field.label())
	case m.events() == 0:
		return fmt.Errorf("no event has both a key in %s and a time in %s; --key FIELD and --time FIELD name others",
			key, p.time.field.label())
	case m.pauses.keys == m.events():
		return fmt.Errorf("no value of %s repeats, so each event would be a session; --key FIELD names another key", key)
	}
	return nil
}

// hold copies a pipe to a spool, and makes the file read from there, as often as it is opened.
func hold(file *eventfile.File, held *spool.Spool) error {
	pipe, err := file.Open()
	if err != nil {
		return err
	}
	defer pipe.Close()

	size, err := io.Copy(held, pipe)
	if err != nil {
		return fmt.Errorf("cannot read %s: %w", file.Name, err)
	}
	file.Open = func() (io.ReadCloser, error) { return heldPipe{io.NewSectionReader(held, 0, size)}, nil }
	return nil
}

// heldPipe reads a spool, which outlives it.
type heldPipe struct{ *io.SectionReader }

func (heldPipe) Close() error { return nil }

// explain adds advice to the failure of a temporary file.
func explain(err error) error {
	if _, isOfSpool := errors.AsType[*spool.Error](err); isOfSpool {
		return fmt.Errorf("%w; profile needs that to sort the events. Set TMPDIR to a folder with room", err)
	}
	return err
}
