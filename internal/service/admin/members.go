package admin

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/sessionizer/sessionizer/internal/base/retry"
	"github.com/sessionizer/sessionizer/internal/config"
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

// foreignMembers returns the group's members that belong to another pipeline or program.
func foreignMembers(ctx context.Context, servers *Servers, topology *resume.Topology) ([]broker.GroupMember, error) {
	members, err := servers.Kafka.Members(ctx, servers.Pipeline.Group)
	ownName := MemberName(topology)
	return slices.DeleteFunc(members, func(member broker.GroupMember) bool { return member.ClientID == ownName }), err
}

// replicaName matches the MemberName of any pipeline.
var replicaName = regexp.MustCompile(`^` + broker.ClientID + `-[0-9a-f]{16}$`)

// rescalePrefix starts the name with which a rescale joins its group.
const rescalePrefix = broker.ClientID + "-rescale-"

// RescaleName returns a new client id and balancer's name for a rescale. No other member shares it, so the
// coordinator admits no other member.
func RescaleName() string { return rescalePrefix + rand.Text() }

// IsRescale reports whether a member is a rescale.
func IsRescale(member broker.GroupMember) bool {
	return strings.HasPrefix(member.ClientID, rescalePrefix)
}

// groupInUse returns the stop for a group that has foreign members.
func groupInUse(group string, foreign []broker.GroupMember) error {
	var replicas, consumers []string
	for _, member := range foreign {
		switch {
		case replicaName.MatchString(member.ClientID):
			replicas = append(replicas, member.Name)
		case member.ClientID == "":
			consumers = append(consumers, member.Name)
		default:
			consumers = append(consumers, fmt.Sprintf("client %s, as %s", member.ClientID, member.Name))
		}
	}
	if len(consumers) == 0 {
		return retry.Fatal(fmt.Errorf("group %s is in use by %q, with other input or output topics, or another key, "+
			"window or set of aggregates. %s. If it replaces that one, stop all of those replicas first",
			group, strings.Join(replicas, ", "), resume.OwnGroupAdvice))
	}

	protocol := ""
	if slices.ContainsFunc(foreign, isConverted) {
		protocol = ", with group.protocol=consumer"
	}
	return retry.Fatal(fmt.Errorf("group %s is in use by another program%s: %q. "+
		"If the group is that program's, give this pipeline a SESSIONIZER_GROUP of its own. "+
		"Otherwise give that program another group.id, wait until it has left the group, and start once with "+
		"SESSIONIZER_ACCEPT=%s: %s",
		group, protocol, strings.Join(consumers, "; "), config.OwnOffsets, resume.OwnOffsetsEffect))
}

func isConverted(member broker.GroupMember) bool { return member.Converted }

// growthPatience is how long a replica may take to notice added partitions, commit to slow brokers, and leave.
const growthPatience = time.Minute

// AwaitAdmission returns nil once the group has no member of another pipeline or program. It gives classic members
// the time to turn out dead. Under the consumer protocol that would take 45 s, which is longer than a start may.
func AwaitAdmission(ctx context.Context, servers *Servers, topology *resume.Topology) error {
	const pollInterval = 200 * time.Millisecond
	deadline := time.Now().Add(consume.SessionTimeout + 2*time.Second)
	warning := "the group has members of another pipeline; waiting to see whether they have stopped"
	if topology.IsGrowing() {
		deadline = time.Now().Add(growthPatience)
		warning = "waiting for the other replicas to take the added partitions"
	}
	for {
		foreign, err := foreignMembers(ctx, servers, topology)
		if err != nil || len(foreign) == 0 {
			return err
		}
		if slices.ContainsFunc(foreign, isConverted) {
			return groupInUse(servers.Pipeline.Group, foreign)
		}
		if slices.ContainsFunc(foreign, IsRescale) { // the topology would be out of date after the wait
			return retry.Fatal(fmt.Errorf("group %s is being rescaled. Start the replicas once "+
				"`sessionizer rescale` has ended", servers.Pipeline.Group))
		}

		var names []string
		for _, member := range foreign {
			names = append(names, member.Name)
		}
		servers.Warnings.Warn(warning, "members", names)
		if time.Now().After(deadline) || !retry.Sleep(ctx, pollInterval) {
			return groupInUse(servers.Pipeline.Group, foreign)
		}
	}
}

// CheckMembers fails fatally if another consumer has got into the group that a replica has joined. That takes a
// conversion to the consumer protocol, since the members of a classic group share the pipeline's balancer.
func CheckMembers(ctx context.Context, servers *Servers, topology *resume.Topology) error {
	foreign, err := foreignMembers(ctx, servers, topology)
	if slices.ContainsFunc(foreign, isConverted) {
		return groupInUse(servers.Pipeline.Group, foreign)
	}
	return err
}
