package status

// Table describes a file or a topic that the query joins.
type Table struct {
	Name   string `json:"name"`
	Source string `json:"source"` // "file" or "topic"
	Loaded bool   `json:"loaded"`
	Rows   int    `json:"rows"`
	Bytes  int    `json:"bytes"`
	// Changed is when the file was last read, or the timestamp of the topic's newest record.
	Changed Instant `json:"changed"`

	// Lookups counts the events that have looked for a row, and Misses those that found none.
	Lookups int64 `json:"lookups"`
	Misses  int64 `json:"misses"`
	// NullKeys counts the other events, whose side of the condition was NULL.
	NullKeys   int64 `json:"null_keys"`
	BadRecords int64 `json:"bad_records"`

	// Problem says why the table is not up to date, and is empty if it is.
	Problem string `json:"problem"`
}

// ShowTables gives the Page a function that describes the tables. Requests call it, so it must not wait.
func (b *Page) ShowTables(describe func() []Table) { b.tables.Store(&describe) }

// Tables describes the tables as they are now. The list is never nil.
func (b *Page) Tables() []Table {
	if describe := b.tables.Load(); describe != nil {
		return append([]Table{}, (*describe)()...)
	}
	return []Table{}
}
