package service

import (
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
