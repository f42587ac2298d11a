// Package json reads records of JSON and of Kafka Connect's JSON, and writes results as JSON.
//
// The scanner validates a whole record in one pass, and notes only where the selected values are. It remembers the
// members of the previous record, and a fast path skips the members that match; on amd64 the fast path is assembly.
// What a record reads as never depends on the records before it.
//
// Readers accept three things that JSON forbids and producers write: bytes that are not UTF-8 and halves of surrogate
// pairs, which become U+FFFD, and NaN and the infinities, which become null. Every value that a reader gives is valid.
// No reader is safe for concurrent use.
package json
