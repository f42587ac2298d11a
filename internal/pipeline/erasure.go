package pipeline

import (
	"github.com/sessionizer/sessionizer/internal/config"
	"github.com/sessionizer/sessionizer/internal/task"
)

// CheckErasureReach returns a config.Error if a request to erase a user could not reach all the devices that remember
// the user. Those may be in any task, and only a shuffle of the input takes a request to every task.
func (p *Pipeline) CheckErasureReach(layout *task.Layout) error {
	shufflesInput := len(layout.Shuffles) > 0 && layout.Shuffles[0].Stage == 0
	if !p.Job.Plan.Stitches() || p.Job.Plan.ForgetWhen == nil || len(layout.Inputs) == 1 || shufflesInput {
		return nil
	}
	return config.Errorf("SESSIONIZER_FORGET_WHEN must reach a user's devices in all %d partitions, so STITCH needs a "+
		"shuffle of the input; unset SESSIONIZER_SHUFFLE, and run `sessionizer rescale` if the group has state",
		len(layout.Inputs))
}
