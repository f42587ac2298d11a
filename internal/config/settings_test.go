package config_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/config"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

var rewrite = flag.Bool("rewrite", false, "regenerate the tables of docs/settings.md")

const settingsPage = "../../docs/settings.md"

var (
	// generatedTable matches the comments around a table of the page, and captures the table's topic.
	generatedTable = regexp.MustCompile(`(?s)<!-- table: (.*?) -->\n.*?<!-- end of table -->`)
	// literalText matches text in single quotes, but not an apostrophe.
	literalText = regexp.MustCompile(`(^|[ (])'([^']+)'`)
)

func TestTheSettingsPageIsUpToDate(t *testing.T) {
	rows := map[string]string{}
	for _, setting := range config.Settings() {
		rows[setting.Topic] += tableRow(setting)
	}

	page := testbed.Content(t, settingsPage)
	want := generatedTable.ReplaceAllStringFunc(page, func(table string) string {
		topic := generatedTable.FindStringSubmatch(table)[1]
		defer delete(rows, topic)
		return fmt.Sprintf("<!-- table: %s -->\n| name | default | meaning |\n| --- | --- | --- |\n%s"+
			"<!-- end of table -->", topic, rows[topic])
	})
	for topic := range rows {
		t.Errorf("%s needs the lines <!-- table: %s --> and <!-- end of table -->", settingsPage, topic)
	}

	if *rewrite {
		testbed.Must(t, os.WriteFile(settingsPage, []byte(want), 0o644))
		return
	}
	if page != want {
		t.Errorf("%s is out of date; run go test ./internal/config -rewrite", settingsPage)
	}
}

func tableRow(setting config.Setting) string {
	markdown := func(text string) string { return literalText.ReplaceAllString(text, "$1`$2`") }

	fallback := markdown(setting.Unset)
	if setting.Default != "" {
		fallback = "`" + setting.Default + "`"
	}
	meaning := markdown(setting.Help)
	if setting.See != "" {
		meaning += " See " + setting.See + "."
	}
	return fmt.Sprintf("| `%s` | %s | %s |\n", setting.Name, fallback, meaning)
}

func TestEverySettingHasOneNameAndADescription(t *testing.T) {
	sentences := regexp.MustCompile(`^[A-Z].*\.$`)
	seen := map[string]bool{}
	for _, setting := range config.Settings() {
		if setting.Name == "" || seen[setting.Name] {
			t.Errorf("%+v has no name of its own", setting)
		}
		seen[setting.Name] = true

		if !sentences.MatchString(setting.Help) {
			t.Errorf("the description of %s is not whole sentences", setting.Name)
		}
		if setting.Default != "" && setting.Unset != "" {
			t.Errorf("%s has both a default and an unset tag", setting.Name)
		}
	}
}

// A tag that lacked the prefix would be listed, and yet never be read.
func TestEverySettingIsReadUnderItsListedName(t *testing.T) {
	describe := func(settings ...string) string {
		cfg, warnings, err := load(settings...)
		if err != nil {
			return err.Error()
		}
		user, password := cfg.SchemaRegistry.Login()
		return fmt.Sprint(warnings, cfg.Query, cfg.Timing.Expression, cfg.Formats, cfg.Functions, user, password,
			cfg.Kafka.ClientID, cfg.Kafka.Fetch, cfg.Kafka.ServerName, cfg.LivePrefix, cfg.GeoIPFile)
	}
	// These are only used once other settings are set, and the tests of logins cover them.
	dependent := []string{
		"REDIS_PASSWORD", "KAFKA_OAUTH_SCOPES", "KAFKA_OAUTH_AUDIENCE", "KAFKA_OAUTH_EXTENSIONS", "KAFKA_OAUTH_CA_FILE",
	}

	defaults := describe()
	for _, setting := range config.Settings() {
		if !slices.Contains(dependent, setting.Name) && describe(setting.Name+"={odd text}") == defaults {
			t.Errorf("%s changes nothing", setting.Name)
		}
	}
}

func TestTheHelmChartKnowsExactlyTheseSettings(t *testing.T) {
	var schema struct {
		Properties struct {
			Settings struct{ Properties map[string]json.RawMessage }
		}
	}
	testbed.Must(t, json.Unmarshal([]byte(testbed.Content(t, "../../helm/values.schema.json")), &schema))

	listed := schema.Properties.Settings.Properties
	for _, setting := range config.Settings() {
		if listed[setting.Name] == nil {
			t.Errorf("helm/values.schema.json lacks the setting %s", setting.Name)
		}
		delete(listed, setting.Name)
	}
	if len(listed) > 0 {
		t.Errorf("only helm/values.schema.json has %s", strings.Join(slices.Sorted(maps.Keys(listed)), ", "))
	}
}
