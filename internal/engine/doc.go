// Package engine runs a plan over the records of one partition: it decodes them, moves the watermark, feeds the
// operators and yields batches of results.
//
// A Job is a plan and its settings. A State is all that is remembered of one partition. A Worker holds only
// buffers, and serves any State of its Job. Neither is safe for concurrent use. Package task drives them with
// records and the time of day, and takes what they yield through a Sink.
//
// The package does no I/O. Results depend only on the records and on how the watermark was raised, and never on
// where batches end or checkpoints fall. The clock can only cut a batch short, if a user's function is slow.
//
// # The way of an event
//
//  1. A splitter decodes records into a batch of events, by the framing and each UNNEST (split.go).
//  2. The Worker reads each event's time, applies WHERE, and computes the row that the first stage takes: its
//     key, its values and its id (read.go). Each row that cannot go on gets its Outcome there.
//  3. The stage's operator applies the rows, each under the watermark that the events before it allow.
//  4. The operator's results are the rows of the next stage (forward.go), and after the last stage they go
//     to the Sink as typed columns (results.go).
//
// A shuffle may lie before any stage. The rows then go to an exchange.Sender in place of the operator, and reach
// the operator of another partition through Worker.Receive (shuffle.go).
//
// STITCH finds no event late, and leaves that to the stage after it (stitched.go).
//
// An event that meets FORGET_WHEN gives an erasure in place of a row (erase_request.go). The erasure keeps its place
// among the rows, and every stage loses its key (erase.go).
//
// # What callers must do
//
// Call Worker.Process until the records are used up and the State has no Backlog. Raising the watermark in any
// other way also leaves a backlog. A checkpoint may be taken between any two calls, and must be committed
// together with all that the Sink has had by then.
package engine
