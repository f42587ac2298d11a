package operatortest

import (
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/operator"
)

func TestALineThatIsNotUnderstoodIsRefused(t *testing.T) {
	const query = "query SELECT x FROM e\n"
	for text, want := range map[string]string{
		"event 1":                    "a query must come first",
		"query SELECT":               "line 1",
		query + "evnt 1":             "unknown command",
		query + " event 1":           "unknown command",
		query + ">no space":          "unknown command",
		query + "flush 3":            "wrong arguments",
		query + "watermark":          "wrong arguments",
		query + "watermark soon":     "invalid syntax",
		query + "event 1 y=2":        "no field of the query",
		query + "event 1 x":          "no field of the query",
		query + "set speed 3":        "unknown setting",
		query + "set lateness 3":     "missing unit",
		query + "event 1\nset early": "before the steps",
	} {
		_, err := parseScripts(strings.Split(text, "\n"))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives the error %v, want %q", text, err, want)
		}
	}
}

func TestRegeneratingReplacesOnlyTheOutput(t *testing.T) {
	pass := func(c Config) operator.Operator { return operator.NewPass(c.Spec) }
	const query = "query SELECT x FROM e"
	stale := []string{"# A comment.", query, "event 1 x=7", "> wrong", "watermark 2", "> surplus", ""}
	want := []string{"# A comment.", query, "event 1 x=7", "> at 1: null 7", "watermark 2", ""}
	SameLines(t, regenerate(t, stale, pass), want)
}
