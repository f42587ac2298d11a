package record

import (
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/sessionizer/sessionizer/internal/data/value"
)

// Concern says what a Warning is about. Users match on these words.
type Concern string

// The concerns of a value for which an expression gives NULL, or which an aggregate leaves out.
const (
	NotANumber   Concern = "not_a_number"
	NotATime     Concern = "not_a_time"
	NotABoolean  Concern = "not_a_boolean"
	NotAnAddress Concern = "not_an_address"
	NoArray      Concern = "not_an_array"
	UnknownZone  Concern = "unknown_zone"
	OutOfRange   Concern = "out_of_range"
	TooLong      Concern = "too_long"
	TooMuchWork  Concern = "too_much_work"
)

// Losses lists the concerns that mean that a value was lost.
var Losses = []Concern{
	NotANumber, NotATime, NotABoolean, NotAnAddress, NoArray, UnknownZone, OutOfRange, TooLong, TooMuchWork,
}

var causes = map[Concern]string{
	NotANumber:   "a value is no number",
	NotATime:     "a value is no time",
	NotABoolean:  "a value is neither true nor false",
	NotAnAddress: "a value is no IP address or range",
	NoArray:      "a value is no array",
	UnknownZone:  "a value names no time zone",
	OutOfRange:   "a value is out of range",
	TooLong:      "text would be over 16 MiB",
	TooMuchWork:  "a lambda would take too much work for one row",
}

// Cause says in words why a value was lost. It is empty for a Concern that is not among the Losses.
func (c Concern) Cause() string { return causes[c] }

// IsLoss reports whether the Concern is one of Losses.
func (c Concern) IsLoss() bool { return slices.Contains(Losses, c) }

// The concerns that point at a mistake in the settings or in the producer. They lose no value.
const (
	PlaceholderKey  Concern = "placeholder_key"
	WrongEpochUnit  Concern = "wrong_epoch_unit"
	ConnectEnvelope Concern = "connect_envelope"
	CrowdedDevice   Concern = "crowded_device"
)

// Warning is about a record that is not rejected for it, but may not count as the user expects.
type Warning struct {
	Concern Concern
	// Subject is the expression that lost a value, or else the advice. A job has a bounded number of subjects.
	Subject string
	Value   value.Value // the value at fault; it borrows its batch's memory
}

// Excerpt returns the start of the Value, in JSON.
func (w Warning) Excerpt() string { return Excerpt(w.Value) }

// Excerpt returns the start of a value in JSON, for a message.
func Excerpt(v value.Value) string {
	const shown = 40 // characters
	v.Text = v.Text[:min(len(v.Text), (shown+1)*utf8.UTFMax)]
	return fmt.Sprintf("%.*s", shown, v.AppendJSON(nil))
}
