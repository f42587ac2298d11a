package table

import (
	"math"

	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/data/slab"
	"github.com/sessionizer/sessionizer/internal/data/value"
)

// Version is what a topic's record says besides its fields.
type Version struct {
	// Key is the Kafka key. If it is nil, the record is a version of the row that has its key in the join's condition.
	Key []byte
	// Time is the Kafka timestamp in microseconds. record.NoTime is before every other time.
	Time    int64
	Deleted bool

	isBad bool // the record is to be left out
}

// AddVersions adds versions to a topic's contents, as if they were the next records of its partition 0. fields has a
// column for each of the Spec's Fields, with a row for each version. The error is a *TooLargeError.
func (l *Loader) AddVersions(fields []column.Column, versions []Version) error {
	for done := 0; done < len(versions); {
		count := l.packer.pack(fields, done, len(versions))
		l.addPackedVersions(0, versions[done:][:count])
		if err := l.checkLimit(); err != nil {
			return err
		}
		done += count
	}
	return nil
}

// addPackedVersions adds the packer's chunk to a topic's contents.
func (l *Loader) addPackedVersions(partition int32, versions []Version) {
	unkeyed := l.listChanges(uint16(min(partition, math.MaxUint16)), versions)
	l.hashes = l.hashes[:0]
	for i := range l.changes {
		l.hashes = append(l.hashes, slab.Hash(l.changes[i].rowID))
	}

	c := l.contents
	c.lock.Lock()
	c.unkeyed += unkeyed
	for i := range l.changes {
		l.prefetchAfter(c.history.rows, i)
		c.history.add(l.hashes[i], &l.changes[i])
	}
	c.lock.Unlock()
	l.trimGrown()
}

// listChanges lists the changes that the packer's chunk stands for, and counts the rows that can match nothing.
func (l *Loader) listChanges(partition uint16, versions []Version) (unkeyed int) {
	l.changes = l.changes[:0]
	l.text = l.text[:0]
	for i, v := range versions {
		if v.isBad {
			continue
		}

		c := change{packed: l.packer.row(i), from: v.Time, partition: partition, isDeletion: v.Deleted}
		if v.Time == record.NoTime {
			c.from = beginning
		}
		if c.packed == "" && !c.isDeletion {
			unkeyed++
			c.isDeletion = true // the row no longer matches what it did
		}
		if v.Key == nil && c.packed == "" {
			continue
		}

		if l.contents.history.matcher == nil {
			l.identifyByKey(&c, v.Key)
		} else {
			l.identifyApart(&c, v.Key)
		}
		l.changes = append(l.changes, c)
	}
	return unkeyed
}

// identifyByKey completes a change for a history with no matcher.
func (l *Loader) identifyByKey(c *change, kafkaKey []byte) {
	if c.isDeletion {
		key := value.Borrow(kafkaKey)
		if kafkaKey == nil {
			key = keyOf(c.packed)
		}
		start := len(l.text)
		l.text = appendText(l.text, key)
		c.packed = value.Borrow(l.text[start:])
	}
	c.rowID = keyOf(c.packed)
}

// identifyApart completes a change for a history with a matcher. An id's first byte says whether it comes from a
// Kafka key.
func (l *Loader) identifyApart(c *change, kafkaKey []byte) {
	start := len(l.text)
	if kafkaKey == nil {
		l.text = append(append(l.text, 0), keyOf(c.packed)...)
	} else {
		l.text = append(append(l.text, 1), kafkaKey...)
	}
	c.rowID = value.Borrow(l.text[start:])
	if c.isDeletion {
		c.packed = ""
	}
}
