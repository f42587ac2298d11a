package status

// MissingField is a field that the query names, and that none of this replica's records has had.
type MissingField struct {
	Field   string `json:"field"`
	Nearest string `json:"did_you_mean,omitempty"` // a similar field that records do have
	// IsKey means that a part of the key reads this field, and none that a record has had.
	IsKey bool `json:"is_key"`
}

// SetMissingFields replaces the missing fields. The Page takes the list over.
func (b *Page) SetMissingFields(fields []MissingField) {
	if !b.pipeline.ShowsSessions {
		for i := range fields {
			fields[i].Nearest = "" // it comes from an event
		}
	}

	b.mu.Lock()
	defer b.mu.Unlock()
	b.missing = fields
}
