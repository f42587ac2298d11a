package record

import (
	"fmt"
	"strings"
)

// LooksLike introduces the part of a Detail that guesses at the format of a record.
const LooksLike = "; it looks like "

// Reason says why a record became a dead letter. Users match on these words.
type Reason string

// The reasons for which a record is rejected.
// TooManyHeld, Late and LateAfterIdle are for sound records, and the others for bad ones.
const (
	InvalidJSON     Reason = "invalid_json"
	InvalidAvro     Reason = "invalid_avro"
	InvalidProtobuf Reason = "invalid_protobuf"
	InvalidText     Reason = "invalid_text"
	InvalidKey      Reason = "invalid_key"
	UnknownSchema   Reason = "unknown_schema"
	NotAnObject     Reason = "not_an_object"
	NotAnArray      Reason = "not_an_array"
	FunctionFailed  Reason = "function_failed"
	TooLarge        Reason = "too_large"
	TooDeep         Reason = "too_deep"
	BadTime         Reason = "bad_time"
	FutureTime      Reason = "future_time"
	NullKey         Reason = "null_key"
	BadGap          Reason = "bad_gap"
	TooManyEvents   Reason = "too_many_events"
	TooManyHeld     Reason = "too_many_held"
	Late            Reason = "late"
	LateAfterIdle   Reason = "late_after_idle"
)

// The reasons of dead letters that hold a result, not a record.
const (
	ResultTooLarge Reason = "result_too_large"
	ResultMismatch Reason = "result_mismatch"
)

// InvalidCSV is the reason for a row of a CSV file that cannot be cut into the header's columns.
const InvalidCSV Reason = "invalid_csv"

// Reasons lists every Reason that the service can give.
var Reasons = []Reason{
	InvalidJSON, InvalidAvro, InvalidProtobuf, InvalidText, InvalidKey, UnknownSchema,
	NotAnObject, NotAnArray, FunctionFailed, TooLarge, TooDeep,
	BadTime, FutureTime, NullKey, BadGap, TooManyEvents, TooManyHeld, Late, LateAfterIdle,
	ResultTooLarge, ResultMismatch,
}

// IsLate reports whether the record was sound, but came too late.
func (r Reason) IsLate() bool { return r == Late || r == LateAfterIdle }

// IsSound reports whether nothing was wrong with the record itself, so that BAD_DATA does not apply to it.
func (r Reason) IsSound() bool { return r.IsLate() || r == TooManyHeld }

// Rejection is a Reason, with the particulars for a person to read.
type Rejection struct {
	Reason Reason
	Detail string
}

// Cause returns the Detail without any guess at the record's format.
func (r Rejection) Cause() string {
	cause, _, _ := strings.Cut(r.Detail, LooksLike)
	return cause
}

// Oversized rejects a record over MaxBytes, and Overnested a record over MaxDepth.
var (
	Oversized  = Rejection{TooLarge, "the record is over the limit of 16 MiB"}
	Overnested = Rejection{TooDeep, fmt.Sprintf("the record nests more than %d levels deep", MaxDepth)}
)

// Stop returns the error with which BAD_DATA=fail stops before a record.
func (r Rejection) Stop(origin string) error {
	return fmt.Errorf(
		"stopped before a bad record, as SESSIONIZER_BAD_DATA=fail asks: %s: %s: %s",
		origin,
		r.Reason,
		r.Detail,
	)
}
