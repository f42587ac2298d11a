// Package rescale is the command `sessionizer rescale`. It moves a stopped group's state to shuffles that have
// another number of partitions. Package task has the decisions, and this package does the I/O.
//
// A rescale takes these steps:
//
//  1. It joins the group as its only member (lock.go). Each of its transactions commits an offset as that member,
//     so the coordinator fences a rescale that has dropped out.
//  2. It lets the tasks finish what the shuffles hold (drain.go).
//  3. It seals every pointer. From then on no replica runs.
//  4. It writes a new chain for each task of the new layout to Redis (batches.go, stage.go), and copies those chains
//     to the journal (mirror.go). It creates or grows the shuffles that need only that.
//  5. One transaction, the commit point, makes the new pointers the last in the journal.
//  6. It replaces the shuffles that must shrink, deletes the old chains, and commits the new pointers
//     without their seals (finish.go).
//
// A rescale that finds seals first ends the rescale that left them: it undoes one that had not reached its commit
// point, and otherwise takes step 6. docs/internals.md says why that is safe.
package rescale
