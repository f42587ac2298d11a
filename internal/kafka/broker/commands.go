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

// What an administrator of the cluster runs to give the service what it lacks.

// HowToGrant returns lines that say how, with a command for each resource.
func (d Dialer) HowToGrant(permissions []Permission) string {
	var resources []Resource
	operations := map[Resource][]Operation{}
	for _, p := range permissions {
		if operations[p.Resource] == nil {
			resources = append(resources, p.Resource)
		}
		operations[p.Resource] = append(operations[p.Resource], p.Operation)
	}
	if d.Login.Kind == login.MSKIAM {
		lines := []string{"The IAM policy must allow:"}
		for _, r := range resources {
			lines = append(lines, fmt.Sprintf("  %s on %s", strings.Join(iamActions(r.Kind, operations[r]), ", "), r))
		}
		return strings.Join(lines, "\n")
	}
	lines := []string{"To grant that:"}
	user := d.user()
	if user == "" {
		lines = []string{"To grant that, with the service's user for NAME:"}
		user = "NAME"
	}
	for _, r := range resources {
		words := []string{"--add", "--allow-principal", "User:" + user}
		for _, operation := range operations[r] {
			words = append(words, "--operation", string(operation))
		}
		words = append(words, "--"+string(r.Kind), r.Name)
		if r.Prefixed {
			words = append(words, "--resource-pattern-type", "prefixed")
		}
		lines = append(lines, d.command("kafka-acls.sh", words))
	}
	return strings.Join(lines, "\n")
}

// user returns the name that brokers give the client unless they map it to another, or "" if that is not known.
func (d Dialer) user() string {
	switch {
	case d.Login.Kind != "":
		return d.Login.User
	case d.TLS:
		return cmp.Or(d.Certificates.Subject(), "ANONYMOUS")
	}
	return "ANONYMOUS"
}

// iamActions starts with the one that describes, which IAM does not take as implied.
func iamActions(kind ResourceKind, operations []Operation) []string {
	noun := map[ResourceKind]string{TopicKind: "Topic", GroupKind: "Group", TransactionKind: "TransactionalId"}[kind]
	actions := []string{"kafka-cluster:Describe" + noun}
	for _, operation := range operations {
		action := string(operation) + noun
		switch {
		case operation == DescribeConfigs:
			action = "DescribeTopicDynamicConfiguration"
		case operation != Read && operation != Write:
		case kind == TopicKind:
			action = string(operation) + "Data"
		default:
			action = "Alter" + noun
		}
		actions = append(actions, "kafka-cluster:"+action)
	}
	return actions
}

// HowToCreate returns a line with a command for each topic. They get the cluster's default replication.
func (d Dialer) HowToCreate(topics []Wanted) string {
	var lines []string
	for _, topic := range topics {
		words := []string{"--create", "--topic", topic.Name, "--partitions", strconv.Itoa(int(topic.Partitions))}
		for _, name := range slices.Sorted(maps.Keys(topic.Configs)) {
			words = append(words, "--config", name+"="+topic.Configs[name])
		}
		lines = append(lines, d.command("kafka-topics.sh", words))
	}
	return strings.Join(lines, "\n")
}

var plainWord = regexp.MustCompile(`^[A-Za-z0-9_.,:=/@+-]+$`)

// command is indented, and quoted for a POSIX shell.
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
