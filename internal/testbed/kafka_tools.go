package testbed

import (
	"flag"
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

// The product prints commands for Kafka's own tools, which the broker's jars lack. The functions in this
// file stand in for those tools. A real shell splits the arguments.

// Commands returns the lines of a message that call a tool.
func Commands(message, tool string) string {
	call := regexp.MustCompile(`(?m)^  ` + regexp.QuoteMeta(tool) + ` .*$`)
	return strings.Join(call.FindAllString(message, -1), "\n")
}

// toolCalls runs a script with some variables, and returns the arguments of each call of a tool.
func toolCalls(t *testing.T, tool, script string, variables []string) (all [][]string) {
	t.Helper()
	standIn := tool + `() { printf '%s\t' "$@"; echo; }`
	shell := exec.CommandContext(t.Context(), "bash", "-euc", standIn+"\n"+script)
	shell.Env = variables
	out, err := shell.Output()
	Must(t, err)

	for line := range strings.Lines(string(out)) {
		all = append(all, strings.Split(strings.TrimSuffix(line, "\t\n"), "\t"))
	}
	if len(all) == 0 {
		t.Fatalf("%s is not called in:\n%s", tool, script)
	}
	return all
}

// parseToolFlags adds the flags that every tool has to a set, and ends the test if the tool would refuse
// the arguments. The action is a flag such as "create", which must be given.
func parseToolFlags(t *testing.T, flags *flag.FlagSet, action string, arguments []string) {
	t.Helper()
	server := flags.String("bootstrap-server", "", "")
	hasAction := flags.Bool(action, false, "")
	flags.String("command-config", "", "")

	if err := flags.Parse(arguments); err != nil {
		t.Fatalf("the tool would refuse %q: %v", arguments, err)
	}
	if *server == "" || !*hasAction || flags.NArg() > 0 {
		t.Fatalf("the tool would refuse %q: it takes --bootstrap-server, --%s and only flags", arguments, action)
	}
}

// ACLsOf returns the ACLs that a script would add with kafka-acls.sh.
func ACLsOf(t *testing.T, script string, variables ...string) (acls []ACL) {
	t.Helper()
	for _, arguments := range toolCalls(t, "kafka-acls.sh", script, variables) {
		var (
			acl        ACL
			operations []string
		)
		flags := flag.NewFlagSet("", flag.ContinueOnError)
		flags.StringVar(&acl.Principal, "allow-principal", "", "")
		flags.StringVar(&acl.Pattern, "resource-pattern-type", "literal", "")
		flags.Func("operation", "", func(name string) error {
			operations = append(operations, name)
			return nil
		})
		for _, kind := range []string{"topic", "group", "transactional-id"} {
			flags.Func(kind, "", func(name string) error {
				acl.Kind = kind
				acl.Name = name
				return nil
			})
		}
		parseToolFlags(t, flags, "add", arguments)

		for _, operation := range operations {
			acl.Operation = operation
			acls = append(acls, acl)
		}
	}
	return acls
}

// CreateTopicsOf creates the topics that a script would create with kafka-topics.sh, and returns their names.
func (b *Bed) CreateTopicsOf(script string) (names []string) {
	b.T.Helper()
	for _, arguments := range toolCalls(b.T, "kafka-topics.sh", script, nil) {
		flags := flag.NewFlagSet("", flag.ContinueOnError)
		configs := map[string]*string{}
		name := flags.String("topic", "", "")
		partitions := flags.Int("partitions", 0, "")
		flags.Func("config", "", func(pair string) error {
			key, text, _ := strings.Cut(pair, "=")
			configs[key] = &text
			return nil
		})
		parseToolFlags(b.T, flags, "create", arguments)

		b.CreateTopic(*name, int32(*partitions), configs)
		names = append(names, *name)
	}
	return names
}
