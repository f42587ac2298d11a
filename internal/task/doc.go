// Package task is the core of every way to run a job. It owns one replica's tasks, and makes
// every decision about them: what to fetch, what to pause, when a partition is idle, when
// a task is flushed, and when a commit cannot wait.
//
// A task is one partition, of the input or of a shuffle, and the state that its records have built.
// A Set holds the tasks of one replica. The package is pure: it does no I/O, reads no clock and
// starts no goroutine. Records, observations and the time of day go in, and a description of work
// comes out. The code that does that work is a driver. The service, preview, replay and the tests
// are all drivers, so they cannot disagree about time.
//
// # Driving a Set
//
// A driver makes each task with New, restores it if it has checkpoints, calls Task.Begin, and gives
// it to Set.Add. Then it repeats these steps on one goroutine:
//
//  1. Call Set.BeginRound, and Worker.Step on the tasks that it returns, for as long as they have
//     work and the driver has room for their output. Different tasks may be stepped in parallel.
//  2. Call Set.Ready, and apply its Fetches before fetching anything more.
//  3. If Ready asks for a commit, or the commit interval is up, commit: call Set.Publish and step
//     the tasks that it returns, call Task.Freeze on each task of Set.Changed, and store each Cut
//     atomically with the task's checkpoint and output. Pack the Cuts' parcels with Set.ShuffleTimes.
//     Afterwards call Task.Committed. If the commit fails, remove every task and restore it.
//  4. Unless Set.HasWork, wait for news, and pass it on: records to Set.Push, the brokers' answers
//     to Set.Observe, and a rebalance to Set.Add and Set.Remove.
//
// A driver may also push records during a round, to a task that it is not stepping; see Task.WantsRecords. It then
// begins the round with Set.PaceSources, and asks each task itself whether it has work.
//
// Ready says how soon the next observation is needed (attention.go), and asks for a commit at the end of a backlog
// (catchup.go).
//
// A driver that stores nothing has a Loopback do its commits.
//
// # Time
//
// Events move their own partition's watermark, in the engine. Everything else that moves time or
// holds it back is here: silences in silence.go and progress.go, idleness in idleness.go and outage.go,
// alignment in alignment.go, and --until-end and --flush in end.go.
//
// A receiver of a shuffle has no clock: its watermark is the lowest that its sources have told it,
// as tiers.go describes. So with a shuffle, idleness works by raising a source's watermark. A flush
// does not: each task flushes its own stages, and its time is as before once it has. deferral.go
// and floor.go keep time that no record has brought from costing a commit for each task.
package task
