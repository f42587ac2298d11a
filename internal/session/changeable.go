package session

import (
	"github.com/sessionizer/sessionizer/internal/base/timetext"
	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/sql/aggregate"
	"github.com/sessionizer/sessionizer/internal/sql/windowspec"
)

// keyed is either operator, with what a conversion needs of it.
type keyed interface {
	operator.Operator
	operator.Parker
	operator.KeyRememberer
	table() *operator.Table

	// encodedKeys returns each key that holds anything, in no particular order.
	encodedKeys() []string
	// condense describes a key's sessions. count is the index of count(*) among the aggregates.
	condense(encodedKey string, count int, out *operator.Output) condensedKey
	remains() remains

	// adopt takes in a key that the operator lacks. accumulators has the slots of the key's sessions.
	adopt(key *condensedKey, accumulators *aggregate.Set)
	// appendPiece returns all that the operator has adopted, as one section of a base. names has counted the
	// sessions of the sections before.
	appendPiece(left remains, names *operator.Names, isLast bool) []byte
}

func newKeyed(window windowspec.Session, spec operator.Spec) keyed {
	if window.HasRules() {
		return newRuled(window, spec)
	}
	return newPlain(window, spec)
}

// changeable is an operator whose chain may start under other windows. An operator of each such window reads that
// window's sections, and its state is then converted for the next.
type changeable struct {
	keyed
	window windowspec.Session
	spec   operator.Spec

	// These are nil unless the last section was of a former window.
	former *operator.FormerSession
	reader keyed
}

func (c *changeable) ReadSection(section operator.Stored) error {
	if err := c.turnTo(section.Session); err != nil {
		return err
	}
	if c.reader == nil {
		return c.keyed.ReadSection(section)
	}
	c.reader.table().CopyFlush(&c.table().Clock)
	return c.reader.ReadSection(section)
}

func (c *changeable) FinishRestore() error {
	if err := c.turnTo(nil); err != nil {
		return err
	}
	return c.keyed.FinishRestore()
}

// turnTo prepares for the sections of a former window, or of the operator's own if next is nil.
func (c *changeable) turnTo(next *operator.FormerSession) error {
	if next == c.former {
		return nil
	}
	source := c.reader
	former := c.former
	c.former = next
	c.reader = nil
	if next != nil {
		c.reader = newKeyed(next.Window, c.specOf(next))
	}
	if source == nil {
		return nil
	}
	if err := source.FinishRestore(); err != nil {
		return err
	}
	return c.handOver(source, former)
}

// handOver gives a former window's state to the operator that reads the next sections.
func (c *changeable) handOver(source keyed, former *operator.FormerSession) error {
	target := c.keyed
	window := c.window
	migration := operator.Migration{Accumulators: former.Handover}
	if c.reader != nil {
		target = c.reader
		window = c.former.Window
		migration.Accumulators = nil
	}

	// The sections are of the source's moment, and a flush may have ended since.
	ownClock := target.table().Clock
	target.table().CopyFlush(&source.table().Clock)
	defer target.table().CopyFlush(&ownClock)

	// The source's memory is free before the target takes any.
	sections := convert(source, former, window, c.specOf(former))
	for i := range sections {
		if err := target.ReadSection(operator.Stored{Section: sections[i], Migration: migration}); err != nil {
			return err
		}
		sections[i].Content = nil
	}
	return nil
}

// specOf returns the Spec of an operator of a former window. Its expiry is the stored one, whatever the settings are.
func (c *changeable) specOf(former *operator.FormerSession) operator.Spec {
	spec := c.spec
	spec.Values = former.Values
	spec.Aggregates = former.Aggregates
	spec.Lateness = timetext.LongestDuration
	return spec
}
