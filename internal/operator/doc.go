// Package operator holds what the operators of all stages share: the interfaces
// that the engine drives, the batches that go in and out, and a table of windows.
//
// An operator is pure: it does no I/O, reads no clock and starts no goroutine. Its
// results, early panes aside, are the same for all batch sizes and after any
// restore. The comments on [TimeTracker], [Processor], [Checkpointer],
// [Restorer] and [Inspector] give the order in which the caller must make its calls.
//
// Times are microseconds since 1970, and a window is [start, end). A window closes
// when the watermark reaches its end. It expires when the expiry, which is the
// watermark less the lateness, reaches its end.
//
// A new operator takes a package below this one. CONTRIBUTING.md has all the steps.
package operator
