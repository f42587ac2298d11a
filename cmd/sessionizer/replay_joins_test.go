package main

import (
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/testbed"
)

// replayJoins runs a query in which PRODUCTS and KINDS stand for two files, over three events.
func replayJoins(t *testing.T, query string) (x, stderr string) {
	t.Helper()
	const events = `{"t":1,"sku":1,"type":"view"}` + "\n" + `{"t":2,"sku":2,"type":"buy"}` + "\n" +
		`{"t":3,"sku":3,"type":"view"}`
	files := strings.NewReplacer(
		"PRODUCTS", "'"+testbed.File(t, "p.csv", "sku,kind,sold\n1,socks,TRUE\n2,boots,FALSE\n")+"' AS p",
		"KINDS", "'"+testbed.File(t, "k.csv", "kind,floor,type\nsocks,up,view\nboots,down,view\n")+"' AS k")
	got := invoke([]string{"TIME=t", "QUERY=" + files.Replace(query)}, events, "replay")
	return columnOf(t, got.stdout, "x"), got.stderr
}

func TestAJoinsConditionMeansWhatItDoesInSQL(t *testing.T) {
	for from, want := range map[string]string{
		"LEFT JOIN PRODUCTS USING (sku) LEFT JOIN KINDS USING (kind)":                            `"up" "down" null`,
		"LEFT JOIN PRODUCTS USING (sku) LEFT JOIN KINDS USING (kind, type)":                      `"up" null null`,
		"LEFT JOIN PRODUCTS USING (sku) LEFT JOIN KINDS ON k.kind = p.kind AND e.type = 'buy'":   `null "down" null`,
		"JOIN PRODUCTS ON p.sku = sku AND p.sold = true JOIN KINDS USING (kind)":                 `"up"`,
		"JOIN PRODUCTS ON p.sku = sku AND false = p.sold JOIN KINDS USING (kind)":                `"down"`,
		"JOIN PRODUCTS ON 'view' = type AND sku = p.sku JOIN KINDS ON 1 = 1 AND k.kind = p.kind": `"up"`,
	} {
		x, stderr := replayJoins(t, "SELECT k.floor AS x FROM e "+from)
		if x != want || strings.Contains(stderr, "no record") {
			t.Errorf("%s gave %s and %s", from, x, stderr)
		}
	}
}

func TestANameThatNeitherSideOfAStarHasIsWarnedOf(t *testing.T) {
	x, stderr := replayJoins(t, "SELECT type || kind AS x, knid FROM (SELECT * FROM e JOIN PRODUCTS USING (sku))")
	if x != `"viewsocks" "buyboots"` || strings.Count(stderr, "no record has had") != 1 {
		t.Errorf("got %s and %s", x, stderr)
	}
	testbed.Mentions(t, stderr, "field=knid")
}
