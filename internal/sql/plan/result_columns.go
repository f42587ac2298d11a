package plan

// The columns of Output.Results. An operator leaves those empty that mean nothing for it.
const (
	StartColumn = iota
	EndColumn
	ReasonColumn
	// IdentityColumn has the key's identity as its text. Its bits count the key's
	// earlier windows with the same start.
	IdentityColumn
	ownColumns
)

// FirstKeyColumn is where an operator that aggregates goes on with the key's parts, then the aggregates.
const FirstKeyColumn = ownColumns

// One that passes its rows on goes on with their times, their values, then what it computes.
const (
	TimeColumn = ownColumns + iota
	FirstValueColumn
)
