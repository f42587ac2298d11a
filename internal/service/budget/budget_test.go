package budget_test

import (
	"testing"

	"github.com/sessionizer/sessionizer/internal/base/memory"
	"github.com/sessionizer/sessionizer/internal/service/budget"
)

func TestWithNoLimitNothingIsExceeded(t *testing.T) {
	var none budget.Budget
	if none.Exceeds(budget.Tight, 1<<60) || none.StillExceeds(budget.Tight, 1<<60) {
		t.Error("a share of no limit is exceeded")
	}
	if none.MaxBarrierBytes() != 32<<20 || none.FetchBytes() != 1<<20 {
		t.Errorf("a barrier has %d bytes, and a fetch %d", none.MaxBarrierBytes(), none.FetchBytes())
	}
}

func TestASmallLimitShrinksBarriersAndFetches(t *testing.T) {
	small := budget.Budget{Gauge: memory.Gauge{Limit: 96 << 20}}
	if grown := small.MaxGrownBarrierBytes(); grown != 2<<20 {
		t.Errorf("a barrier may grow to %d bytes", grown)
	}
	if small.MaxBarrierBytes() != 2<<20 || small.FetchBytes() != 96<<10 {
		t.Errorf("a barrier has %d bytes, and a fetch %d", small.MaxBarrierBytes(), small.FetchBytes())
	}
}

func TestGarbageCountsOnlyUntilItIsCollected(t *testing.T) {
	b := budget.Budget{Gauge: memory.Gauge{Limit: 1 << 30}}
	b.Used = func(collect bool) int64 {
		if collect {
			return b.Share(50)
		}
		return b.Share(80)
	}
	if !b.Exceeds(budget.Tight, 0) || b.Exceeds(budget.Full, 0) || !b.Exceeds(budget.Full, b.Share(6)) {
		t.Error("the use is not seen to be 80%")
	}
	if b.StillExceeds(budget.Tight, 0) || !b.StillExceeds(budget.Tight, b.Share(21)) {
		t.Error("the use is not seen to be 50% after a collection")
	}
}
