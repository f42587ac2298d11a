package service_test

import (
	"errors"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/kafka/broker"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

func TestADeadCoordinatorsSuccessorIsFound(t *testing.T) {
	t.Parallel()
	p := record.Partition{Topic: "in"}
	for name, ask := range map[string]func(*broker.Admin) error{
		"all offsets": func(a *broker.Admin) error {
			_, err := a.AllCommitted(t.Context(), "group")
			return err
		},
		"members": func(a *broker.Admin) error {
			_, err := a.Members(t.Context(), "group")
			return err
		},
		"one offset": func(a *broker.Admin) error {
			_, err := a.Committed(t.Context(), "group", p)
			return err
		},
	} {
		t.Run(name, func(t *testing.T) { outliveCoordinator(t, ask) })
	}
}

func outliveCoordinator(t *testing.T, ask func(*broker.Admin) error) {
	cluster, err := kfake.NewCluster(kfake.NumBrokers(2), kfake.SeedTopics(1, "in"))
	testbed.Must(t, err)
	defer cluster.Close()
	dead := cluster.CoordinatorFor("group")
	admin, err := broker.NewAdmin(broker.NewDialer([]string{cluster.ListenAddrs()[1-dead]}))
	testbed.Must(t, err)
	defer admin.Close()
	testbed.Must(t, admin.SetOffsets(t.Context(), "group", broker.Offsets{{Topic: "in"}: 0}))
	answers := func() bool { return ask(admin) == nil }
	testbed.Eventually(t, "the coordinator answers", answers)

	// Only new connections end with the fake's broker.
	cluster.Control(func(kmsg.Request) (kmsg.Response, error, bool) { return nil, errors.New("dead"), true })
	testbed.Must(t, cluster.RemoveNode(dead))
	testbed.Eventually(t, "its successor answers", answers)
}
