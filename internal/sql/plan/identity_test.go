package plan_test

import (
	"encoding/hex"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/sql/parse"
	"github.com/sessionizer/sessionizer/internal/sql/plan"
)

func planOf(t testing.TB, sql string) *plan.Plan {
	t.Helper()
	compiled, err := plan.Compile(plan.Request{Query: parse.Text{SQL: sql}, Time: parse.Text{SQL: "t"}})
	if err != nil {
		t.Fatal(err)
	}
	return compiled
}

// pinnedIdentity is a query, and the literal lines of its identity in one stored version.
type pinnedIdentity struct {
	sql   string
	lines []string
}

// readPinned reads a heading, and then blocks of a line "query SQL" and indented lines.
func readPinned(t testing.TB, path string) []pinnedIdentity {
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	var all []pinnedIdentity
	for _, block := range strings.Split(strings.TrimSpace(string(text)), "\n\n")[1:] {
		lines := strings.Split(block, "\n  ")
		all = append(all, pinnedIdentity{sql: strings.TrimPrefix(lines[0], "query "), lines: lines[1:]})
	}
	return all
}

const (
	pinnedV1 = "testdata/identity_v1.txt"
	pinnedV2 = "testdata/identity_v2.txt"
	pinnedV3 = "testdata/identity_v3.txt"
	pinnedV4 = "testdata/identity_v4.txt"
)

func parseV1(t *testing.T, lines ...string) plan.Identity {
	t.Helper()
	identity, err := plan.ParseIdentityV1(lines)
	if err != nil {
		t.Fatalf("%q: %v", lines, err)
	}
	return identity
}

func TestTheLinesOfVersion1FitTheirQueryAndNoOther(t *testing.T) {
	all := readPinned(t, pinnedV1)
	for _, running := range all {
		query := planOf(t, running.sql)
		for _, stored := range all {
			difference := query.Compare(parseV1(t, stored.lines...))
			if fits := difference.Text == ""; fits != (stored.sql == running.sql) {
				t.Errorf("the state of %s under %s: %+v", stored.sql, running.sql, difference)
			}
		}
	}
}

// The query with 1.0 is left out, since version 1 spelt its expressions in another way.
func TestTheSignatureAndTheStructureAreWhatVersion1Stored(t *testing.T) {
	for _, pinned := range readPinned(t, pinnedV1) {
		if strings.Contains(pinned.sql, "1.0") {
			continue
		}
		identity := planOf(t, pinned.sql).Identity()
		if got := identity.Signature(); !slices.Equal(got, pinned.lines) {
			t.Errorf("%s has the signature %q", pinned.sql, got)
		}

		identity.V1 = true
		for i, stage := range identity.Stages {
			if stage.Kind == plan.Aggregating {
				identity.Stages[i].Values = nil
			}
		}
		if parsed := parseV1(t, pinned.lines...); !reflect.DeepEqual(parsed, identity) {
			t.Errorf("%s is read as\n%#v, want\n%#v", pinned.sql, parsed, identity)
		}
	}
}

func TestTheSignatureHasTheCurrentSpellings(t *testing.T) {
	got := planOf(t, `SELECT sum(n * 1.0), count("true") FROM e GROUP BY k, TUMBLE('1m')`).Identity().Signature()
	want := []string{"key k", "window TumblingWindow(1m)", `aggregate count("true")`, "aggregate sum((n * 1.0))"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestLinesThatVersion1NeverWroteAreRefused(t *testing.T) {
	for _, lines := range [][]string{
		{"window (none)"},
		{"key k"},
		{"key k", "window HoppingWindow(1m)"},
		{"key k", "window TumblingWindow(60s)"},
		{"key k", "window (none)", "aggregate sum(x"},
		{"key k", "window (none)", "aggregate sum(x) OVER w"},
		{"key k", "window (none)", "aggregate "},
		{"key k", "window (none)", "emitting twice"},
		{"key k", "window (none)", "stage 3 key k", "stage 3 window (none)"},
	} {
		if identity, err := plan.ParseIdentityV1(lines); err == nil {
			t.Errorf("%q is read as %+v", lines, identity)
		}
	}
}

func TestTheEncodingOfAnIdentityIsPinned(t *testing.T) {
	for _, pinned := range slices.Concat(readPinned(t, pinnedV2), readPinned(t, pinnedV3), readPinned(t, pinnedV4)) {
		query := planOf(t, pinned.sql)
		encoded := query.Identity().Append(nil)
		got := []string{"identity " + hex.EncodeToString(encoded), "digest " + query.Digest()}
		if !slices.Equal(got, pinned.lines) {
			t.Errorf("query %s\n  %s", pinned.sql, strings.Join(got, "\n  "))
		}

		decoded, err := plan.DecodeIdentity(encoded)
		if err != nil || !reflect.DeepEqual(decoded, query.Identity()) {
			t.Errorf("%s is decoded as %+v, %v", pinned.sql, decoded, err)
		}
		for length := range encoded {
			if _, err := plan.DecodeIdentity(encoded[:length]); err == nil {
				t.Errorf("%d bytes of the identity of %s are accepted", length, pinned.sql)
			}
		}
	}
}

func TestStateOfVersion1DoesNotFitTheSameWindowInAZone(t *testing.T) {
	const sql = "SELECT count(*) FROM e GROUP BY k, TUMBLE('1d'%s)"
	stored := parseV1(t, planOf(t, fmt.Sprintf(sql, "")).Identity().Signature()...)
	if difference := planOf(t, fmt.Sprintf(sql, ", zone => 'Asia/Tokyo'")).Compare(stored); !difference.Resized {
		t.Errorf("got %+v", difference)
	}
}

func TestAnIdentityOfALaterVersionIsRefused(t *testing.T) {
	_, err := plan.DecodeIdentity([]byte{5, 0, 0})
	if !strings.Contains(fmt.Sprint(err), "format version 5") {
		t.Errorf("got %v", err)
	}
}

func TestStateOfVersion1DoesNotFitAQueryThatStitchesOrJoins(t *testing.T) {
	for _, running := range readPinned(t, pinnedV3) {
		query := planOf(t, running.sql)
		for _, stored := range readPinned(t, pinnedV1) {
			if difference := query.Compare(parseV1(t, stored.lines...)); difference.Migratable {
				t.Errorf("the state of %s under %s: %+v", stored.sql, running.sql, difference)
			}
		}
	}
}

func TestStateWithAnUnknownAggregateCannotBeMigrated(t *testing.T) {
	query := planOf(t, "SELECT count(*) FROM e GROUP BY k, SESSION('1m')")
	for want, aggregates := range map[bool][]plan.AggregateIdentity{
		true: {
			{Name: "sum", Args: []string{"x"}},
			{Name: "approx_quantile", Args: []string{"x", "0.5"}},
		},
		false: {
			{Name: "kurtosis", Args: []string{"x"}},
			{Name: "sum"},
			{Name: "sum", Args: []string{"x", "y"}},
			{Name: "sum", Args: []string{"x"}, Distinct: true},
			{},
		},
	} {
		for _, added := range aggregates {
			stored := query.Identity()
			stored.Stages[0].Aggregates = append(stored.Stages[0].Aggregates, added)
			if got := query.Compare(stored); got.Migratable != want || got.Sessions || got.Text == "" {
				t.Errorf("state with %+v gave %+v", added, got)
			}
		}
	}
}

func TestADifferenceNamesWhatEachSideHas(t *testing.T) {
	const sql = "SELECT avg(n) FROM (SELECT %s AS n FROM e GROUP BY k, SESSION('1m')) GROUP BY TUMBLE('%s')"
	stored := planOf(t, fmt.Sprintf(sql, "sum(x)", "1h")).Identity()
	got := planOf(t, fmt.Sprintf(sql, "sum(x)", "2h")).Compare(stored)
	want := plan.Difference{
		Text:    "the state has stage 2 window TumblingWindow(1h); the query has stage 2 window TumblingWindow(2h)",
		Resized: true,
	}
	if got != want {
		t.Errorf("got %+v", got)
	}
}

func TestADifferenceTellsSessionsFromOtherChanges(t *testing.T) {
	const (
		grouped = "SELECT count(*) FROM e GROUP BY k, SESSION('1m', split_on => c)"
		rows    = "SELECT x, lag(y) OVER (PARTITION BY k, SESSION('1m', split_on => c) ORDER BY _time) FROM e"
		carried = "SELECT sum(n) FROM (SELECT k, x, bye, lag(y) OVER (PARTITION BY k ORDER BY _time) AS n FROM e) " +
			"GROUP BY k, SESSION('1m')"
		hopping = "SELECT count(*) FROM e GROUP BY k, HOP('1m', '1h')"
	)
	sessions := plan.Difference{Migratable: true, Sessions: true}
	both := plan.Difference{Migratable: true, Sessions: true, Aggregates: true}
	var neither plan.Difference
	for _, c := range []struct {
		sql     string
		changes []string
		want    plan.Difference
	}{
		{grouped, []string{"'1m'", "'2m'"}, sessions},
		{grouped, []string{"'1m'", "gap"}, sessions},
		{grouped, []string{", split_on => c", ""}, sessions},
		{grouped, []string{"=> c", "=> d", "count(*)", "sum(n)"}, both},
		{grouped, []string{"=> c", "=> d", "BY k", "BY j"}, neither},
		{grouped, []string{"SESSION('1m', split_on => c)", "TUMBLE('1m')"}, neither},
		{rows, []string{"split_on => c", "end_when => bye"}, sessions},
		{rows, []string{"=> c", "=> d", "SELECT x", "SELECT x, d"}, neither},
		{rows, []string{"SELECT x", "SELECT z"}, neither},
		{carried, []string{"'1m'", "'1m', end_when => bye"}, sessions},
		{carried, []string{"'1m'", "'1m', end_when => bye", "sum(n)", "sum(n + x)"}, neither},
		{hopping, []string{"'1h'", "'2h'"}, plan.Difference{Resized: true}},
		{hopping, []string{"HOP('1m',", "TUMBLE("}, plan.Difference{Resized: true}},
	} {
		changed := strings.NewReplacer(c.changes...).Replace(c.sql)
		got := planOf(t, changed).Compare(planOf(t, c.sql).Identity())
		c.want.Text = got.Text
		if got != c.want || got.Text == "" {
			t.Errorf("for %s, got %+v", changed, got)
		}
	}
}

func TestTheDigestFollowsWhatAQueryComputes(t *testing.T) {
	const sql = "SELECT k, count(*) AS n FROM e WHERE ok GROUP BY k, SESSION('1m') HAVING count(*) > 1"
	digest := planOf(t, sql).Digest()
	for _, c := range []struct {
		old, replacement string
		same             bool
	}{
		{"SESSION('1m')", "session(INTERVAL 60 SECOND)", true},
		{"FROM e", "from clicks", true},
		{"WHERE ok", "WHERE NOT ok", false},
		{"> 1", "> 2", false},
		{"AS n", "AS events", false},
		{"count(*) AS n", "count(*) + 1 AS n", false},
		{"'1m'", "'2m'", false},
	} {
		changed := planOf(t, strings.Replace(sql, c.old, c.replacement, 1))
		if same := changed.Digest() == digest; same != c.same {
			t.Errorf("with %q for %q, that the digest is the same is %t", c.replacement, c.old, same)
		}
	}
}

// useIdentity does to a stored identity all that the service does.
func useIdentity(t *testing.T, stored plan.Identity, queries []*plan.Plan) {
	for _, query := range queries {
		difference := query.Compare(stored)
		if _, ok := query.StoredStages(stored); !ok && difference.Migratable {
			t.Errorf("StoredStages reports %t for %+v", ok, difference)
		}
	}
}

func FuzzDecodeIdentity(f *testing.F) {
	var queries []*plan.Plan
	for _, pinned := range slices.Concat(readPinned(f, pinnedV2), readPinned(f, pinnedV3)) {
		query := planOf(f, pinned.sql)
		queries = append(queries, query)
		f.Add(query.Identity().Append(nil))
	}
	f.Fuzz(func(t *testing.T, encoded []byte) {
		identity, err := plan.DecodeIdentity(encoded)
		if err != nil {
			return
		}
		again, err := plan.DecodeIdentity(identity.Append(nil))
		if err != nil || !reflect.DeepEqual(again, identity) {
			t.Errorf("%+v was written, and read as %+v, %v", identity, again, err)
		}
		useIdentity(t, identity, queries)
	})
}

func FuzzParseIdentityV1(f *testing.F) {
	var queries []*plan.Plan
	for _, pinned := range readPinned(f, pinnedV1) {
		queries = append(queries, planOf(f, pinned.sql))
		f.Add(strings.Join(pinned.lines, "\n"))
	}
	f.Fuzz(func(t *testing.T, text string) {
		if identity, err := plan.ParseIdentityV1(strings.Split(text, "\n")); err == nil {
			useIdentity(t, identity, queries)
		}
	})
}
