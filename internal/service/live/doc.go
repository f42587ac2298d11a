// Package live keeps the keys of LIVE_PREFIX: for each key of the query, a Redis string with its newest open window.
//
// The values are rendered at a barrier's freeze, and written once that barrier has committed. So no value is ever ahead
// of a commit. Nothing else is promised of any one write. Instead each task's keys belong to a term, which begins when
// the task is restored, and ends at the first doubt about what Redis holds. Every term does the same:
//
//  1. It takes a number above all that its task's fences are known to hold. Only a commit after that lets it write,
//     and a replica that has lost the task cannot commit.
//  2. It writes the keys that change, and rewrites all the others, a slice in each barrier. Each write raises the
//     task's fence in the key's shard, and marks the key with the term in that shard's index.
//  3. It purges: it raises the fence in every shard, and removes each key that has an earlier mark of the task. If an
//     index is new, it may lack keys that an earlier one had, so the purge also scans Redis for those.
//
// A write is refused if the fence is higher, which stops a former owner and a request that was held up. It is also
// refused if the fence is lower than the last write left it, which shows that Redis has lost something. An audit looks
// for the same while nothing is written. Since a shard's keys, index and fences change in one script, Redis keeps or
// loses them together.
//
// A replica's main loop calls Keeper.Poll whenever no barrier is in flight. For each barrier it calls
// Keeper.NewBatch, Batch.Freeze after each task's checkpoint, and Batch.Write after the commit.
// docs/internals.md gives the layouts.
package live
