package service

import (
	"math/rand/v2"
	"time"

	"github.com/sessionizer/sessionizer/internal/service/status"
)

// lookUp answers the status page from memory, which is ahead of the last commit. It asks only the tasks that may
// hold the key, and names those of them that do not run here.
func (r *replica) lookUp(lookup *status.Lookup) {
	began := time.Now()
	homes := r.env.tasks.Homes(lookup.Key)
	for _, partition := range homes {
		if t := r.tasks.set.Task(partition); t != nil {
			lookup.Add(partition, t.State().Inspect(lookup.Key))
		} else {
			lookup.AddElsewhere(partition)
		}
	}
	lookup.Done(len(homes), time.Since(began))
}

// listOpenWindows answers the status page's timeline, from memory too.
func (r *replica) listOpenWindows(listing *status.Listing) {
	began := time.Now()
	r.sampleKeys(listing)
	for _, key := range listing.Keys() {
		for _, partition := range r.env.tasks.Homes(key) {
			if t := r.tasks.set.Task(partition); t != nil {
				listing.Add(key, t.State().OpenWindows(key))
			}
		}
	}
	listing.Done(time.Since(began))
}

// sampleKeys offers a listing keys that have open windows, from tasks in any order, for as long as it wants them.
func (r *replica) sampleKeys(listing *status.Listing) {
	tasks := r.tasks.set.Tasks()
	for _, i := range rand.Perm(len(tasks)) {
		state := tasks[i].State()
		if state == nil || !listing.WantsKeys() {
			continue
		}
		for key := range state.SampleKeys(rand.Uint32()) {
			listing.Offer(key)
			if !listing.WantsKeys() {
				return
			}
		}
	}
}
