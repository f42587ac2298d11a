package admin

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"strings"
	"time"

	"github.com/sessionizer/sessionizer/internal/base/retry"
	"github.com/sessionizer/sessionizer/internal/consume"
	"github.com/sessionizer/sessionizer/internal/kafka/broker"
	"github.com/sessionizer/sessionizer/internal/pipeline"
	"github.com/sessionizer/sessionizer/internal/service/resume"
)

// TransactionalID returns the id of a replica's producer. With an instance id it outlives a restart,
// so that the new process fences the old one at once. Otherwise each call gives a new id.
func TransactionalID(pipe *pipeline.Pipeline) string {
	return pipe.Group + "-" + cmp.Or(pipe.InstanceID, rand.Text())
}

// MemberName returns the client id and the balancer's name with which a replica joins its group.
// It is the same for all replicas that may share a group. Their filters and columns may differ, as
// they do during a rolling update, and so may their releases, so the name must never change.
func MemberName(topology *resume.Topology) string {
	parts := append([]string{topology.PipelineID.Output}, topology.Identity.Plan.Signature()...)
	for _, topic := range topology.Topics {
		parts = append(parts, fmt.Sprint(topic.Name, " ", topic.Partitions))
	}
	digest := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return fmt.Sprintf("%s-%x", broker.ClientID, digest[:8])
}

// foreignMembers returns the names of the group's members that belong to another pipeline.
func foreignMembers(ctx context.Context, servers *Servers, topology *resume.Topology) (names []string, err error) {
	members, err := servers.Kafka.Members(ctx, servers.Pipeline.Group)
	ownName := MemberName(topology)
	for _, member := range members {
		if member.ClientID != ownName {
			names = append(names, member.Name)
		}
	}
	return names, err
}

func groupInUse(group string, members []string) error {
	return retry.Fatal(fmt.Errorf("group %s is in use by %q, with other input or output topics, or another key, "+
		"window or set of aggregates. %s. If it replaces that one, stop all of those replicas first",
		group, strings.Join(members, ", "), resume.OwnGroupAdvice))
}

// AwaitAdmission returns nil once the group has no member of another pipeline.
// It gives such members the time to turn out dead.
func AwaitAdmission(ctx context.Context, servers *Servers, topology *resume.Topology) error {
	const pollInterval = 200 * time.Millisecond
	deadline := time.Now().Add(consume.SessionTimeout + 2*time.Second)
	for {
		names, err := foreignMembers(ctx, servers, topology)
		if err != nil || len(names) == 0 {
			return err
		}
		servers.Warnings.Warn("the group has members of another pipeline; waiting to see whether they have stopped",
			"members", names)
		if time.Now().After(deadline) || !retry.Sleep(ctx, pollInterval) {
			return groupInUse(servers.Pipeline.Group, names)
		}
	}
}
