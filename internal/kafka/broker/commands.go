package broker

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/sessionizer/sessionizer/internal/kafka/login"
)

// This file writes the commands that an administrator of the cluster runs to give the service what it lacks.

// HowToGrant returns lines that say how to grant the permissions: a command for each resource, or, for MSK with
// IAM, the actions that the policy must allow.
func (d Dialer) HowToGrant(permissions []Permission) string {
	grants := groupByResource(permissions)
	if d.Login.Kind == login.MSKIAM {
		lines := []string{"The IAM policy must allow:"}
		for _, g := range grants {
			lines = append(lines, fmt.Sprintf("  %s on %s", strings.Join(g.iamActions(), ", "), g.resource))
		}
		return strings.Join(lines, "\n")
	}

	lines := []string{"To grant that:"}
	principal := d.principal()
	if principal == "" {
		lines = []string{"To grant that, with the service's user for NAME:"}
		principal = "NAME"
	}
	for _, g := range grants {
		lines = append(lines, d.command("kafka-acls.sh", g.aclArguments(principal)))
	}
	return strings.Join(lines, "\n")
}

// principal returns the name that the brokers give the client, unless they map it to another. It returns "" if the
// name is not known, or is a secret.
func (d Dialer) principal() string {
	switch {
	case d.Login.Kind != "":
		return d.Login.User
	case d.TLS:
		return cmp.Or(d.Certificates.Subject(), "ANONYMOUS")
	}
	return "ANONYMOUS"
}

// grant holds the operations that are wanted on one resource.
type grant struct {
	resource   Resource
	operations []Operation
}

// groupByResource keeps the order in which the resources first appear.
func groupByResource(permissions []Permission) (grants []grant) {
	for _, p := range permissions {
		i := slices.IndexFunc(grants, func(g grant) bool { return g.resource == p.Resource })
		if i < 0 {
			i = len(grants)
			grants = append(grants, grant{resource: p.Resource})
		}
		grants[i].operations = append(grants[i].operations, p.Operation)
	}
	return grants
}

func (g grant) aclArguments(principal string) []string {
	arguments := []string{"--add", "--allow-principal", "User:" + principal}
	for _, operation := range g.operations {
		arguments = append(arguments, "--operation", string(operation))
	}
	arguments = append(arguments, "--"+string(g.resource.Kind), g.resource.Name)
	if g.resource.Prefixed {
		arguments = append(arguments, "--resource-pattern-type", "prefixed")
	}
	return arguments
}

// iamNouns holds the word for each kind of resource in the names of IAM's actions.
var iamNouns = map[ResourceKind]string{
	TopicKind:       "Topic",
	GroupKind:       "Group",
	TransactionKind: "TransactionalId",
}

// iamActions starts with the action that describes the resource, which IAM does not take as implied.
func (g grant) iamActions() []string {
	actions := []string{"kafka-cluster:Describe" + iamNouns[g.resource.Kind]}
	for _, operation := range g.operations {
		actions = append(actions, "kafka-cluster:"+iamAction(g.resource.Kind, operation))
	}
	return actions
}

func iamAction(kind ResourceKind, operation Operation) string {
	switch operation {
	case DescribeConfigs:
		return "DescribeTopicDynamicConfiguration"
	case Read, Write:
		if kind == TopicKind {
			return string(operation) + "Data"
		}
		return "Alter" + iamNouns[kind]
	}
	return string(operation) + iamNouns[kind]
}

// HowToCreate returns a line with a command for each topic. The topics get the cluster's default replication.
func (d Dialer) HowToCreate(topics []TopicSpec) string {
	var lines []string
	for _, topic := range topics {
		arguments := []string{"--create", "--topic", topic.Name, "--partitions", strconv.Itoa(int(topic.Partitions))}
		for _, name := range slices.Sorted(maps.Keys(topic.Configs)) {
			arguments = append(arguments, "--config", name+"="+topic.Configs[name])
		}
		lines = append(lines, d.command("kafka-topics.sh", arguments))
	}
	return strings.Join(lines, "\n")
}

// plainWord matches a word that a shell takes as it is.
var plainWord = regexp.MustCompile(`^[A-Za-z0-9_.,:=/@+-]+$`)

// command returns an indented line that runs one of Kafka's tools on this cluster, quoted for a POSIX shell.
func (d Dialer) command(tool string, arguments []string) string {
	words := []string{tool, "--bootstrap-server", strings.Join(d.Seeds, ",")}
	if d.TLS || d.Login.Kind != "" {
		words = append(words, "--command-config", "admin.properties")
	}
	words = append(words, arguments...)

	for i, word := range words {
		if !plainWord.MatchString(word) {
			words[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return "  " + strings.Join(words, " ")
}
