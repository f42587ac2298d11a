package engine

import (
	"slices"

	"github.com/sessionizer/sessionizer/internal/data/groupkey"
)

// Homes returns the numbers of the receivers that may hold a key, which is written as for State.Inspect. The receivers
// are so many, and run the stages [from, to).
func (j *Job) Homes(key string, from, to, receivers int) (numbers []int) {
	for number := from; number < to; number++ {
		stage := j.stage(number)
		layout := groupkey.Layout(len(stage.Keys))
		routed, sharesKey := stage.KeyPartsOf(j.stage(from))
		for _, encodedKey := range possibleKeys(key, layout) {
			if !sharesKey {
				return allBelow(receivers)
			}
			routedKey := string(layout.AppendSubkey(nil, encodedKey, routed))
			numbers = append(numbers, groupkey.HashOf(routedKey).Partition(receivers))
		}
	}
	slices.Sort(numbers)
	return slices.Compact(numbers)
}

func allBelow(count int) (numbers []int) {
	for number := range count {
		numbers = append(numbers, number)
	}
	return numbers
}
