package session

import (
	"slices"

	"github.com/sessionizer/sessionizer/internal/base/timetext"
	"github.com/sessionizer/sessionizer/internal/data/groupkey"
	"github.com/sessionizer/sessionizer/internal/data/wire"
	"github.com/sessionizer/sessionizer/internal/operator"
)

// formerGroups is the number of key groups in a formerState. A conversion frees each group's operator before the next
// window takes that group's keys, so it needs little more memory than the larger of the two states.
const formerGroups = 16

// formerState is what has been restored under a former window.
type formerState struct {
	session *operator.FormerSession
	spec    operator.Spec
	// groups has an operator for each key group, in the order of their hashes. All but the first are nil until they
	// have a key. There is only one group if the chain starts with sections of release 6763c9c, which name no keys.
	groups []keyed
}

// newFormerState takes the Spec of the present window.
func newFormerState(session *operator.FormerSession, spec operator.Spec) *formerState {
	spec.Values = session.Values
	spec.Aggregates = session.Aggregates
	spec.Lateness = timetext.LongestDuration // so that the expiry is the stored one, whatever the settings are
	return &formerState{session: session, spec: spec}
}

// read applies the next section. moment has the flush that was in progress when the section was written, if any.
func (f *formerState) read(section operator.Stored, moment *operator.Clock) error {
	isByKey := section.Kind == wire.SessionsByKey || section.Kind == wire.RuledSessionsByKey
	if f.groups == nil {
		f.groups = []keyed{nil}
		if isByKey {
			f.groups = make([]keyed, formerGroups)
		}
	}
	if len(f.groups) == 1 || !isByKey {
		return f.readInto(0, section, moment)
	}

	head, entries, err := f.divide(section.Section)
	if err != nil {
		return err
	}
	for group := range f.groups {
		if group > 0 && f.groups[group] == nil && len(entries[group]) == 0 {
			continue
		}
		section.Content = slices.Concat(head, entries[group])
		if err := f.readInto(group, section, moment); err != nil {
			return err
		}
	}
	return nil
}

// divide returns the bytes before a section's entries, and the entries of each group.
func (f *formerState) divide(section wire.Section) (head []byte, entries [formerGroups][]byte, err error) {
	soundBytes := 0
	head = operator.Keys(section, groupkey.Layout(f.spec.KeyParts), func(encodedKey string, entry []byte) {
		group := groupkey.HashOf(encodedKey).Partition(formerGroups)
		entries[group] = append(entries[group], entry...)
		soundBytes += len(entry)
	})
	if len(head)+soundBytes != len(section.Content) {
		err = wire.ErrMalformed
	}
	return head, entries, err
}

func (f *formerState) readInto(group int, section operator.Stored, moment *operator.Clock) error {
	if f.groups[group] == nil {
		f.groups[group] = newKeyed(f.session.Window, f.spec)
	}
	f.groups[group].table().CopyFlush(moment)
	return f.groups[group].ReadSection(section)
}

// finish follows the last section.
func (f *formerState) finish() error {
	for _, group := range f.groups {
		if group == nil {
			continue
		}
		if err := group.FinishRestore(); err != nil {
			return err
		}
	}
	return nil
}

// take gives up a group's operator, which is nil if the group has had no key.
func (f *formerState) take(group int) keyed {
	taken := f.groups[group]
	f.groups[group] = nil
	return taken
}
