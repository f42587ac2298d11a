package format

// Records holds what an Encoder has made of some results. The zero Records is empty.
type Records struct {
	// Prefix starts every record. It is the schema registry's, or nil.
	Prefix []byte

	text    []byte
	entries []recordEntry
}

// recordEntry locates a record in the text. A result that has no record has an error, or else is a tombstone.
type recordEntry struct {
	start, end int
	hasRecord  bool
	err        error
}

// Reset removes all records, and keeps the Prefix.
func (r *Records) Reset() {
	r.text = r.text[:0]
	r.entries = r.entries[:0]
}

// Begin returns a buffer to append the next record to. The buffer is never nil.
func (r *Records) Begin() []byte {
	if r.text == nil {
		r.text = []byte{}
	}
	return append(r.text, r.Prefix...)
}

// End takes the buffer of Begin back, with a record appended. A nil buffer with no error adds a tombstone.
func (r *Records) End(buffer []byte, err error) {
	if buffer == nil || err != nil {
		r.entries = append(r.entries, recordEntry{err: err})
		return
	}
	r.entries = append(r.entries, recordEntry{start: len(r.text), end: len(buffer), hasRecord: true})
	r.text = buffer
}

// At returns a result's record, or why the result has none. A tombstone is nil, and an empty record is not.
// The record is valid until Reset.
func (r *Records) At(i int) ([]byte, error) {
	entry := &r.entries[i]
	if !entry.hasRecord {
		return nil, entry.err
	}
	return r.text[entry.start:entry.end], nil
}
