// Package windowfn computes SQL's window functions over a stream.
//
// Rows wait in a reorder buffer, and the watermark drains them in order into
// partitions. In this package a partition is SQL's, not Kafka's: the rows of one key
// in a session, in a fixed window, or with no window. There are two modes.
//
//   - If the functions are ordered by event time, the partition is streamed. Each row
//     comes out once its results are final, and the partition keeps only the rows that
//     frames still reach.
//   - Otherwise the plan is Whole. The partition keeps all its rows, or the candidates
//     for a Top-N, and is sorted when its window closes.
//
// Each row comes out once. Time is linear in the rows for every function and frame,
// sorting aside. The operator is pure, and callers follow the contracts in package operator.
package windowfn
