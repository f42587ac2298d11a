package engine

import (
	"iter"
	"slices"

	"github.com/sessionizer/sessionizer/internal/data/groupkey"
	"github.com/sessionizer/sessionizer/internal/operator"
)

// The functions here show the open windows of a job's last stage that has windows. They change nothing.

// lastWindowStage returns the number of that stage, and reports whether the State runs it.
func (s *State) lastWindowStage() (number int, runsIt bool) {
	for number := s.job.lastStage(); number >= s.From; number-- {
		if s.job.stage(number).HasWindow() {
			return number, number < s.To
		}
	}
	return 0, false
}

// SampleKeys yields some keys that have open windows, written as for Inspect, and perhaps several times each. Its work
// does not grow with the state. Another seed gives another sample.
func (s *State) SampleKeys(seed uint32) iter.Seq[string] {
	return func(yield func(string) bool) {
		number, runsIt := s.lastWindowStage()
		if !runsIt {
			return
		}
		for encodedKey := range operator.SampleKeys(s.inspector(number), seed) {
			if !yield(s.job.KeyText(number, encodedKey)) {
				return
			}
		}
	}
}

// OpenWindows returns the open windows of a key, which is written as for Inspect. It visits no other key.
func (s *State) OpenWindows(key string) (open []KeyState) {
	number, runsIt := s.lastWindowStage()
	if !runsIt {
		return nil
	}
	for _, encodedKey := range possibleKeys(key, groupkey.Layout(len(s.job.stage(number).Keys))) {
		open = append(open, s.heldWindows(number, encodedKey, "{")...)
	}
	return slices.DeleteFunc(open, func(window KeyState) bool { return window.Status != StatusOpen })
}
