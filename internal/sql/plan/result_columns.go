package plan

// The results of every stage begin with these columns. An operator leaves empty the ones that mean nothing for it.
const (
	StartColumn  = iota // the window's start
	EndColumn           // the window's end
	ReasonColumn        // why a session closed
	// EncodedKeyColumn has the encoded key as its text. Its bits count the key's earlier windows with the same start.
	EncodedKeyColumn
	commonColumns
)

// FirstKeyColumn is where the results of an Aggregating stage go on: with the key's parts, and then the aggregates.
const FirstKeyColumn = commonColumns

// The results of any other stage go on with the row's time, the stage's Values, and then its window functions, or
// else person and person_user.
const (
	TimeColumn = commonColumns + iota
	FirstValueColumn
)
