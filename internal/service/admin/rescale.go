package admin

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/sessionizer/sessionizer/internal/base/retry"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/kafka/broker"
	"github.com/sessionizer/sessionizer/internal/service/resume"
	"github.com/sessionizer/sessionizer/internal/statestore"
)

// This file has what package rescale needs of topics and ACLs.

// Resize is a change of an internal topic's partitions.
type Resize struct {
	record.Topic // as it is now, with no partitions if it does not exist
	To           int32
}

// Replaces reports whether the topic must be deleted and created again, since Kafka takes no partitions away.
func (r Resize) Replaces() bool { return r.Partitions > r.To }

// Keeps reports whether the topic exists, and stays.
func (r Resize) Keeps() bool { return r.Partitions > 0 && !r.Replaces() }

func (r Resize) grows() bool { return r.Keeps() && r.Partitions < r.To }

// CheckResizes returns nil if the cluster lets a group's tasks run, and its topics be resized. It changes nothing.
func CheckResizes(ctx context.Context, servers *Servers, topology *resume.Topology, resizes []Resize) error {
	missing, err := missingPermissions(ctx, servers, survey{claims: topology.Claims, topology: topology})
	if err != nil {
		return err
	}
	// A replica wants Alter on the journal in case the input grows, and the resizes say whether it is needed now.
	missing = slices.DeleteFunc(missing, func(p broker.Permission) bool { return p.Operation == broker.Alter })

	for _, resize := range resizes {
		lacks, err := lackingForResize(ctx, servers, resize)
		if err != nil {
			return err
		}
		isListed := func(p broker.Permission) bool { return slices.Contains(missing, p) }
		missing = append(missing, slices.DeleteFunc(lacks, isListed)...)
	}
	if len(missing) > 0 {
		return retry.Fatal(permissionsError(servers.Dialer, missing))
	}

	for _, resize := range resizes {
		if resize.grows() {
			err = servers.Kafka.CheckGrowth(ctx, resize.Name, int(resize.To))
		} else if resize.Replaces() {
			err = servers.Kafka.CheckDeletion(ctx, resize.Name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func lackingForResize(ctx context.Context, servers *Servers, resize Resize) ([]broker.Permission, error) {
	var needed []broker.Permission
	for _, operation := range []broker.Operation{broker.Read, broker.Write, broker.Delete, broker.DescribeConfigs} {
		needed = append(needed, broker.OnTopic(operation, resize.Name))
	}
	if resize.grows() {
		needed = append(needed, broker.OnTopic(broker.Alter, resize.Name))
	}
	missing, err := lacking(ctx, servers, needed)
	if err != nil || resize.Keeps() {
		return missing, err
	}

	// Create may be granted on the cluster, which only a trial shows.
	err = servers.Kafka.Create(ctx, internalTopic(resize.Name, int(resize.To), broker.PortableMessageBytes), true)
	if broker.IsDenial(err) {
		return append(missing, broker.OnTopic(broker.Create, resize.Name)), nil
	}
	return missing, err
}

// Enlarge creates a shuffle that is missing, or adds partitions to a topic that has too few.
func Enlarge(ctx context.Context, servers *Servers, resize Resize) error {
	switch {
	case resize.Partitions == 0:
		return CreateShuffle(ctx, servers, resize.Name, resize.To, statestore.TopicSettings{})
	case resize.grows():
		if err := servers.Kafka.Grow(ctx, resize.Name, int(resize.To)); err != nil {
			return err
		}
		return checkSize(ctx, servers, resize.Name, resize.To)
	}
	return nil
}

// CreateShuffle creates a shuffle with the settings of the one that it replaces, or with the usual ones if the
// cluster refuses those. It is not an error if the topic exists with so many partitions.
func CreateShuffle(
	ctx context.Context, servers *Servers, name string, partitions int32, settings statestore.TopicSettings,
) error {
	usual := internalTopic(name, int(partitions), broker.PortableMessageBytes)
	wanted := usual
	wanted.Replicas = settings.Replicas
	wanted.Configs = maps.Clone(usual.Configs)
	maps.Copy(wanted.Configs, settings.Configs)

	err := servers.Kafka.Create(ctx, wanted, false)
	isRefused := errors.Is(err, broker.ErrNotCreated) || errors.Is(err, kerr.InvalidReplicationFactor)
	if isRefused && !broker.IsDenial(err) && settings.Replicas > 0 {
		servers.Logger.Warn("the cluster refuses the former settings of a shuffle; creating it with the usual ones",
			"topic", name, "error", err)
		err = servers.Kafka.Create(ctx, usual, false)
	}
	if errors.Is(err, broker.ErrNotCreated) {
		return fmt.Errorf("%w. To create the topic:\n%s", err, servers.Dialer.HowToCreate([]broker.TopicSpec{wanted}))
	}
	if err != nil {
		return err
	}
	return checkSize(ctx, servers, name, partitions)
}

// checkSize returns nil once a topic has at least so many partitions, and the last of those has a leader.
func checkSize(ctx context.Context, servers *Servers, name string, partitions int32) error {
	ctx, cancel := context.WithTimeout(ctx, broker.PropagationTimeout)
	defer cancel()
	return retry.Do(ctx, func() error {
		if _, err := servers.Kafka.FindLeaders(ctx, name); err != nil {
			return err
		}
		_, _, err := servers.Kafka.Bounds(ctx, record.Partition{Topic: name, Number: partitions - 1})
		return err
	}, nil)
}
