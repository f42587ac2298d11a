package table

import "fmt"

// DuplicateError refuses a file in which two rows have one key.
type DuplicateError struct {
	Name string
	// Keys names the parts of the key, and Values shows what the later row has for them.
	Keys, Values string
	// First and Second are the places of the two rows, and Unit is the Loader's PlaceUnit.
	First, Second int64
	Unit          string
}

func (e *DuplicateError) Error() string {
	return fmt.Sprintf("the table %s has two rows with one key: %s %d and %s %d both have %s = %s; "+
		"remove one, or join on more columns", e.Name, e.Unit, e.First, e.Unit, e.Second, e.Keys, e.Values)
}

// TooLargeError refuses a table that has outgrown its Loader's limit.
type TooLargeError struct {
	Name  string
	Rows  int // how many it had by then
	Limit int // in bytes
}

func (e *TooLargeError) Error() string {
	return fmt.Sprintf("the table %s does not fit in the %.1f MiB that it may take, which its first %d rows have filled",
		e.Name, float64(e.Limit)/(1<<20), e.Rows)
}
