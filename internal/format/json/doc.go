// Package json reads records of JSON and of Kafka Connect's JSON, and writes results as JSON.
//
// Reading validates a whole record in one pass, and notes only where the selected values are. There are two ways to
// do that. The scanner takes any text. The matcher takes a batch of texts whose shapes it has learnt from the scanner:
// it compares whatever lies between two values with bytes that it knows, and scans only the values. On amd64 the
// matcher is assembly. What a record reads as never depends on the records before it.
//
// Readers accept three things that JSON forbids and producers write: bytes that are not UTF-8 and halves of surrogate
// pairs, which become U+FFFD, and NaN and the infinities, which become null. Every value that a reader gives is valid.
// No reader is safe for concurrent use.
package json
