package plan

import (
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/sql/parse/parsetest"
)

func spellKey(t *testing.T, sql string) string {
	t.Helper()
	return mustCompileQuery(t, "SELECT count(*) FROM e GROUP BY "+sql).Last().Keys[0].String()
}

// Checkpoints store these spellings.
func TestValuesAreSpelledByWhatTheyMean(t *testing.T) {
	for want, queries := range map[string][]string{
		"list_transform(a, (x, i) -> (x * $1), (n + 1))": {
			"list_transform(a, x -> x * (n + 1))",
			"apply(a, (v, k) -> V * (n + 1))",
			"list_transform(a, lambda a: a * (n + 1))",
		},
		"list_filter(a, (x, i) -> (MEMBER(x, 'n') > i))": {"filter(a, lambda e, n: e.n > n)"},
		"list_transform(a, (x, i) -> list_filter(x, (x, i) -> (x = $1), i))": {
			"list_transform(a, (x, i) -> list_filter(x, x -> x = i))",
		},
		"list_transform(a, (x, i) -> FIND($1, '(MEMBER(element, ''k'') = $1)', x), b)": {
			"list_transform(a, x -> b[k = x])",
		},
		"FIND(a, 'coalesce((MEMBER(element, ''k'') = 1), false)')":       {"a[coalesce(k = 1, false)]"},
		"FIND(a, 'MEMBER(user_agent(MEMBER(element, ''k'')), ''bot'')')": {"a[user_agent(k).bot]"},

		"MEMBER(ELEMENT(a, -1), 'k')":    {"a[-1].k", "a[0 - 1]['k']"},
		"ELEMENT(a, (k + 1))":            {"a[k + 1]"},
		"OBJECT('k', ARRAY(a, b))":       {"{'k': [a, b]}", "{k: ARRAY[a, b],}", `{"k": list_value(a, b)}`},
		"coalesce(a, ARRAY(1), '[1]')":   {"coalesce(a, [1], '[1]')"},
		"DATE(a)":                        {"date(a)", "a::date"},
		"array_contains(ARRAY(1, 2), a)": {"a IN [1, 2]", "list_contains([1, 2], a)"},
		"array[0]":                       {"array[0]"},
		"ELEMENT(array, -1)":             {"array[-1]"},
		"ELEMENT(array, k)":              {`"array"[k]`},
		"ARRAY(k)":                       {"ARRAY[k]"},
		"lambda":                         {"lambda"},
	} {
		for _, sql := range queries {
			if got := spellKey(t, sql); got != want {
				t.Errorf("%s is spelled %s, want %s", sql, got, want)
			}
		}
	}
}

func TestAMistakeInAValueIsPointedAt(t *testing.T) {
	for _, mistake := range parsetest.ReadMistakes(t, "testdata/value_mistakes.txt") {
		_, err := compile(mistake.SQL())
		mistake.Check(t, err)
	}
}

func TestLambdasThatGrowTooMuchAreRefused(t *testing.T) {
	for want, sql := range map[string]string{
		"nest up to 16": strings.Repeat("apply(a, x -> ", 17) + "x" + strings.Repeat(")", 17),
		"too complex":   strings.Repeat("apply(", 60) + "a" + strings.Repeat(", x -> {a: x, b: x})", 60),
	} {
		if _, err := compile("SELECT " + sql + " FROM e"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAMemberThatAnObjectLacksGetsAWarning(t *testing.T) {
	plan := mustCompileQuery(t, "SELECT list_transform([{price: p}], x -> x.prise + x.price) FROM e")
	want := "the object has no member prise, so x.prise is NULL; did you mean price?"
	if got := strings.Join(plan.Warnings, "\n"); got != want {
		t.Errorf("the warnings are %q", got)
	}
}
