package rescale_test

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sessionizer/sessionizer/internal/service/rescale"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

// direction is a rescale from a group of two input partitions, which has a shuffle of two unless it has none.
type direction struct {
	name       string
	shuffle    string
	partitions int32
	steps      string
}

var directions = []direction{
	{"up", "auto", 4, "drained sealed staged confirmed enlarged mirrored confirmed enlarged moved " +
		"confirmed removed trimmed unsealed"},
	{"down", "auto", 1, "drained sealed staged mirrored moved confirmed deleted created " +
		"confirmed removed trimmed unsealed"},
	{"first shuffle", "never", 3, "drained sealed staged confirmed enlarged mirrored confirmed enlarged moved " +
		"confirmed removed trimmed unsealed"},
}

func (d direction) begin(b *testbed.Bed) *group {
	return newGroup(b, "SHUFFLE="+d.shuffle).feed(300).run().set("SHUFFLE=auto")
}

// stepTest is a test of one step. It must call isLast once after each step.
type stepTest func(g *group, d direction, isLast func(step string) bool)

// atEachStep runs a test for each step of each direction, except for the steps that it skips. Each test has a group
// of its own. The tests mostly wait, so those of a direction run all at once.
func atEachStep(t *testing.T, directions []direction, skipped string, test stepTest) {
	t.Parallel()
	for _, d := range directions {
		var running sync.WaitGroup
		steps := strings.Fields(d.steps)
		for i, name := range steps {
			if slices.Contains(strings.Fields(skipped), name) {
				continue
			}
			running.Go(func() {
				t.Run(fmt.Sprint(d.name, " ", i, " ", name), func(t *testing.T) {
					var seen []string
					test(d.begin(testbed.Embedded(t)), d, func(step string) bool {
						seen = append(seen, step)
						return slices.Equal(seen, steps[:i+1])
					})
				})
			})
		}
		running.Wait()
	}
}

func TestAKillAtAnyStepLosesNothing(t *testing.T) {
	// To confirm the lock changes nothing.
	atEachStep(t, directions, "confirmed", func(g *group, d direction, isLast func(string) bool) {
		var steps []string
		wasKilled := g.killRescale(d.partitions, func(step string) bool {
			steps = append(steps, step)
			return isLast(step)
		})
		if !wasKilled {
			g.T.Fatalf("the steps were %q", steps)
		}

		if last := steps[len(steps)-1]; last != "drained" && last != "unsealed" {
			refused(g.T, g.tryToRun(), fmt.Sprint("run `sessionizer rescale --partitions ", d.partitions, "` again"))
		}
		// The next rescale wants the same partitions, the former ones, or yet others.
		g.rescale([]int32{d.partitions, 2, 5}[len(steps)%3])
		g.conclude()
	})
}

func TestKillsOnRealServersLoseNothing(t *testing.T) {
	t.Parallel()
	g := directions[2].begin(testbed.Real(t))
	g.killRescale(3, after("mirrored"))
	g.killRescale(3, after("moved"))
	g.killRescale(2, after("deleted"))
	refused(t, g.tryToRun(), "a rescale of the group has begun")
	g.rescale(2)
	g.conclude()
}

// dropMembers ends the sessions of the group's members, as a long pause does.
func (g *group) dropMembers() {
	g.T.Helper()
	described, err := g.Admin.DescribeGroups(g.T.Context(), g.Group)
	testbed.Must(g.T, err)
	request := kmsg.NewPtrLeaveGroupRequest()
	request.Group = g.Group
	for _, member := range described[g.Group].Members {
		request.Members = append(request.Members, kmsg.LeaveGroupRequestMember{MemberID: member.MemberID})
	}
	_, err = request.RequestWith(g.T.Context(), g.Client)
	testbed.Must(g.T, err)
}

func TestARescaleThatWakesFromAPauseHarmsNothing(t *testing.T) {
	const skipped = "drained sealed mirrored created unsealed" // only a transaction, or a listing, follows these
	atEachStep(t, directions[1:2], skipped, func(g *group, d direction, isLast func(string) bool) {
		pause := func(step string) {
			if !isLast(step) {
				return
			}
			_, err := g.tryToRescale(3)
			refused(g.T, err, "another rescale")
			refused(g.T, g.tryToRun(), "rescale")

			g.dropMembers()
			testbed.Eventually(g.T, "another rescale gets through", func() bool {
				_, err := g.tryToRescale(3)
				return err == nil
			})
			g.leaveUnread(100, g.Shuffle())
		}
		err := rescale.Run(g.T.Context(), g.pipeline(), g.options(d.partitions, io.Discard).WithHook(pause))
		if err == nil {
			g.T.Error("the rescale went on after its pause")
		}
		testbed.Mentions(g.T, g.rescaleAgain(3), "nothing to do")
		g.conclude()
	})
}

func (g *group) rescaleAgain(partitions int32) string {
	g.T.Helper()
	said, err := g.tryToRescale(partitions)
	testbed.Must(g.T, err)
	g.checkOnlyChains(g.claims(), g.Redis.Keys(g.T.Context(), g.Group+":{*").Val())
	return said
}

func TestASignalBeforeTheCommitPointUndoesTheRescale(t *testing.T) {
	t.Parallel()
	g := directions[0].begin(testbed.Embedded(t))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	options := g.options(4, io.Discard).WithHook(func(step string) {
		if step == "enlarged" {
			cancel()
		}
	})
	refused(t, rescale.Run(ctx, g.pipeline(), options), "the replicas can start as they were")
	testbed.Mentions(t, g.rescaleAgain(2), "nothing to do")
	g.conclude()
}
