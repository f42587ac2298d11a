package engine

import (
	"maps"
	"slices"
	"strings"

	"github.com/sessionizer/sessionizer/internal/data/groupkey"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/windowfn"
)

// The functions here find what a stage holds for a subject. A stage has the subject in its keys if each named part is
// among them. If those keys have other parts too, only a look at all keys finds the matches, and one such look serves
// all the erasures of a batch.

func (r *stageRunner) keyLayout() groupkey.Layout { return groupkey.Layout(len(r.stage.Keys)) }

// narrow returns a subject that names only the parts by which the stage finds it.
func (r *stageRunner) narrow(who subject) subject {
	who.named = r.places.Deciding(who.named)
	return who
}

// keyPartsOf returns the index among the stage's keys of each named part, and whether the stage has them all.
func (r *stageRunner) keyPartsOf(who subject) (parts []int, hasAll bool) {
	for _, index := range who.named {
		parts = append(parts, r.places.InKeys[index])
	}
	return parts, !slices.Contains(parts, -1)
}

// onlyKeyOf returns the stage's key that consists of named parts alone, if its keys have no other parts.
func (r *stageRunner) onlyKeyOf(who subject) (encodedKey string, isOnly bool) {
	for _, index := range r.places.OfKeys {
		if !slices.Contains(who.named, index) {
			return "", false
		}
	}
	return string(who.layout.AppendSubkey(nil, who.Subject, r.places.OfKeys)), true
}

// keysOf returns, in order, the keys that the stage must lose for the first of the batch's remaining subjects.
func (r *stageRunner) keysOf(subjects []subject, held operator.Inspector) []string {
	who := r.narrow(subjects[0])
	parts, hasAll := r.keyPartsOf(who)
	if !hasAll {
		return nil
	}
	if encodedKey, isOnly := r.onlyKeyOf(who); isOnly {
		return []string{encodedKey}
	}

	if r.matches == nil {
		r.matches = r.newKeyMatches(subjects)
		operator.EachKey(held, r.matches.note)
	}
	found := r.matches.of(parts, who)
	keys := slices.Sorted(maps.Keys(found))
	clear(found)
	return keys
}

// keyMatches has the keys of one stage that match some subjects. It may have keys that the stage no longer holds.
type keyMatches struct {
	layout groupkey.Layout
	shapes []matchShape
	subkey []byte // scratch space
}

// matchShape has the matches of the subjects that name the same parts.
type matchShape struct {
	parts    []int             // among the stage's keys
	bySubkey map[string]keySet // by the encoded key that consists of those parts
}

type keySet map[string]struct{}

// newKeyMatches returns a keyMatches that has seen no key.
func (r *stageRunner) newKeyMatches(subjects []subject) *keyMatches {
	m := &keyMatches{layout: r.keyLayout()}
	for _, who := range subjects {
		who = r.narrow(who)
		if parts, hasAll := r.keyPartsOf(who); hasAll {
			m.of(parts, who)
		}
	}
	return m
}

// of returns the matches of a subject, and adds the subject if it is new.
func (m *keyMatches) of(parts []int, who subject) keySet {
	i := slices.IndexFunc(m.shapes, func(shape matchShape) bool { return slices.Equal(shape.parts, parts) })
	if i < 0 {
		i = len(m.shapes)
		m.shapes = append(m.shapes, matchShape{parts: parts, bySubkey: map[string]keySet{}})
	}

	bySubkey := m.shapes[i].bySubkey
	subkey := string(who.layout.AppendSubkey(nil, who.Subject, who.named))
	if bySubkey[subkey] == nil {
		bySubkey[subkey] = keySet{}
	}
	return bySubkey[subkey]
}

// note adds a key to the matches of each subject that it has.
func (m *keyMatches) note(encodedKey string) {
	for _, shape := range m.shapes {
		m.subkey = m.layout.AppendSubkey(m.subkey[:0], encodedKey, shape.parts)
		if keys := shape.bySubkey[string(m.subkey)]; keys != nil {
			keys[strings.Clone(encodedKey)] = struct{}{}
		}
	}
}

// noteMatches keeps the stage's matches, if it has any, up to date with the rows that its operator is about to get.
func (r *stageRunner) noteMatches() {
	if r.matches == nil {
		return
	}
	for _, row := range r.batch.Rows {
		r.matches.note(r.batch.Keys.EncodedKey(int(row)))
	}
}

// dropMatches follows the last erasure of a batch.
func (w *Worker) dropMatches() {
	for _, stage := range w.stages {
		stage.matches = nil
	}
}

// carries reports whether the stage's rows have all the named parts, and some of those only among their values.
func (r *stageRunner) carries(who subject) bool {
	lacks := func(index int) bool { return r.places.InKeys[index] < 0 && r.places.InValues[index] < 0 }
	_, hasAllInKeys := r.keyPartsOf(who)
	return !hasAllInKeys && !slices.ContainsFunc(who.named, lacks)
}

// carrierOf returns what tells the rows that carry a subject from the other rows.
func (r *stageRunner) carrierOf(who subject) windowfn.RowMatcher {
	var text []byte
	return func(encodedKey string, valueAt func(int) value.Value) bool {
		for _, index := range who.named {
			var part string
			var isNull bool
			if inKeys := r.places.InKeys[index]; inKeys >= 0 {
				part, isNull = r.keyLayout().Part(encodedKey, inKeys)
			} else {
				v := valueAt(r.places.InValues[index])
				text = v.AppendKey(text[:0])
				part = value.Borrow(text)
				isNull = v.IsNull()
			}
			if isNull || part != who.part(index) {
				return false
			}
		}
		return true
	}
}
