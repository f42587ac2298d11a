// Package windowfn computes SQL's window functions over a stream.
//
// Rows wait in timestamp buckets, and the watermark drains them in order into
// partitions: a key in a session, in a fixed window, or with no window. If the
// functions go by event time, each row comes out once its results are final, and
// a partition keeps only the rows that frames still reach. Otherwise it keeps
// them all, or the candidates for a Top-N, and is sorted when its window closes.
//
// Time is linear in the rows for every function and frame, sorting aside.
package windowfn
