// Package table holds the tables that a query joins, each whole in memory, and looks rows up in them.
//
// The planner makes a Table for a join, and takes from it the expressions that read it. A Loader fills new contents
// from a file's columns or a topic's records, and Publish swaps those in. A topic's Loader then goes on adding records
// while any number of goroutines look rows up. Each batch of lookups sees the contents at one moment.
//
// Keys compare as group keys do, and a key with a NULL part matches nothing. A file has one row for each key.
//
// A topic has a row for each Kafka key, in versions. Versions are ordered by their Kafka timestamps, then by partition
// and then by offset, so the order in which partitions are read does not matter. A version is in force from its
// timestamp until that of the row's next version. An event sees the newest version that matches it and is in force at
// its time. If there is none, it sees the newest that matches it, is still to come, and is the first of its row.
//
// A Loader that is told a horizon drops the versions that were replaced by then. An earlier event that could have seen
// one of them is rejected, and never given another version.
package table
