package engine

import (
	"bytes"
	"fmt"
	"iter"

	"github.com/sessionizer/sessionizer/internal/data/wire"
	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/sql/plan"
)

// Restore fills a new State from a chain of checkpoints, oldest first. identities has the identity that each was
// written under. Restore keeps no checkpoint once it asks for the next. After an error the State is of no use.
//
// An identity may differ from the plan's in its aggregates and its session rules. A new aggregate is then NULL in each
// window that lacks some of its events. Event ids that were stored under another DEDUP_BY are left out.
func (s *State) Restore(identities []plan.Identity, chain iter.Seq[[]byte]) error {
	migrations, err := planMigrations(identities, s.job.Plan)
	if err != nil {
		return err
	}

	var inbox []byte // only the latest counts, since each is whole
	read := 0
	for checkpoint := range chain {
		if read == len(identities) {
			return fmt.Errorf("there are only %d identities for the checkpoints", read)
		}
		sections, err := s.splitCheckpoint(checkpoint, identities[read])
		if err != nil {
			return err
		}
		if err := s.readCheckpoint(&sections, migrations[read]); err != nil {
			return err
		}
		s.notePeak()
		inbox = bytes.Clone(sections.inbox)
		read++
	}
	if read < len(identities) {
		return fmt.Errorf("there are %d identities for %d checkpoints", len(identities), read)
	}

	if err := s.finishRestore(); err != nil {
		return err
	}
	if s.inbox != nil {
		return s.inbox.Restore(inbox)
	}
	return nil
}

// finishRestore follows the last section of the operators and of the seen ids.
func (s *State) finishRestore() error {
	if s.seen != nil {
		s.seen.FinishRestore()
	}
	s.isSaved = true
	return s.finishOperators()
}

func (s *State) finishOperators() error {
	for _, op := range s.operators {
		if err := op.FinishRestore(); err != nil {
			return err
		}
	}
	// The Sender's time is not stored, since it follows from the stages. Sending it again does no harm.
	s.propagateWatermarks()
	return nil
}

// checkpointSections holds the sections of a checkpoint that must be read in an order of their own.
type checkpointSections struct {
	stages    []wire.Section // by operator
	flushes   []byte         // nil if there has been none
	seenIDs   wire.Section   // of no kind if there is none under the query's DEDUP_BY
	inbox     []byte
	fragments []byte
}

// splitCheckpoint restores the sections that are whole and depend on no other, and returns the others.
func (s *State) splitCheckpoint(checkpoint []byte, identity plan.Identity) (sections checkpointSections, err error) {
	r := wire.NewReader(checkpoint)
	sourceTime := wire.NewReader(r.SectionOf(wire.EventWatermark))
	s.eventWatermark = sourceTime.Varint()
	if err := sourceTime.Err(); err != nil {
		return sections, err
	}
	for range s.operators {
		sections.stages = append(sections.stages, r.Section())
	}

	s.inherited = nil
	for r.Len() > 0 {
		if err := s.readOptionalSection(r.Section(), identity, &sections); err != nil {
			return sections, err
		}
	}
	return sections, r.Err()
}

func (s *State) readOptionalSection(section wire.Section, identity plan.Identity, sections *checkpointSections) error {
	switch section.Kind {
	case wire.SeenIDsByKeyGroup, wire.SeenIDs:
		r := wire.NewReader(section.Content)
		dedupBy := string(r.Bytes())
		if s.seen != nil && identity.Spells(dedupBy, s.job.stage(0).EventIDText()) {
			sections.seenIDs = wire.Section{Kind: section.Kind, Content: r.Take(r.Len())}
		}
		return r.Err()
	case wire.ShuffleInbox:
		sections.inbox = section.Content
		return nil
	case wire.ShuffleFragments:
		sections.fragments = section.Content
		return nil
	case wire.Flushes:
		sections.flushes = section.Content
		return nil
	case wire.Marks:
		return nil
	case wire.ErasedSubjects:
		return s.erased.ReadSection(section.Content)
	case wire.InheritedTimes:
		return s.inherited.restore(section.Content)
	case wire.WatermarkGenerator:
		return s.generator.Restore(section.Content)
	case wire.EventCursor:
		return s.cursor.Restore(section.Content)
	}
	return fmt.Errorf("it has a section of kind %d, which this release does not know", section.Kind)
}

// readCheckpoint applies a checkpoint's sections. migrations has an element for each stage of the plan, or is nil.
func (s *State) readCheckpoint(sections *checkpointSections, migrations []operator.Migration) error {
	if sections.flushes != nil {
		if err := s.restoreFlushes(sections.flushes); err != nil {
			return err
		}
	}

	for i, section := range sections.stages {
		stored := operator.Stored{Section: section, Admit: s.AdmitConverted}
		if migrations != nil {
			stored.Migration = migrations[s.From+i]
		}
		if err := s.operators[i].ReadSection(stored); err != nil {
			return err
		}
	}

	if ids := sections.seenIDs; ids.Kind != 0 {
		if err := s.seen.ReadChanges(ids.Content, ids.Kind == wire.SeenIDsByKeyGroup, s.expiry()); err != nil {
			return err
		}
	}
	if s.inbox != nil {
		return s.inbox.Partials.Restore(sections.fragments)
	}
	return nil
}
