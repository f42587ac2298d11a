package querytest

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/testbed"
)

// twoRows starts a test in which two rows have come out.
const twoRows = `# A comment.
settings: {time: t}
query: SELECT k, v FROM e
steps:
  - send: [{t: 1, k: é, v: 1}, {t: 2, k: b, v: [x, "7"]}]
`

func TestUpdateChangesOnlyWhatDiffers(t *testing.T) {
	const both = "      - {k: é, v: 1}\n      - {k: b, v: [x, \"7\"]}\n"
	for _, c := range []struct{ before, after string }{
		{"", "  - expect:\n" + both},
		{"  - expect:\n", "  - expect:\n" + both},
		{"  - expect: []  # why\n\n# end\n", "  - expect:  # why\n" + both + "\n# end\n"},
		{"  - {expect: []}\n", "  - {expect: [{k: é, v: 1}, {k: b, v: [x, \"7\"]}]}\n"},
		{"  - expect: {k: b}", "  - expect:\n      - {k: b}\n      - {k: é}"},
		{"  - expect: [ {k: 'é',  v: 2 }, {k: b} ] # c\n", "  - expect: [ {k: 'é',  v: 1 }, {k: b} ] # c\n"},
		{
			"  - expect:\n    # first\n    - k: é   # key\n      v: 'it''s # no'  # value\n",
			"  - expect:\n    # first\n    - k: é   # key\n      v: 1  # value\n    - {k: b, v: [x, \"7\"]}\n",
		},
		{
			"  - expect:\n    - k: b\n      v:\n      - 1 # one\n      - \"\\\"\"\n    - k: é\n      v: |\n        a # b\n\n",
			"  - expect:\n    - k: b\n      # one\n      v: [x, \"7\"]\n    - k: é\n      v: 1\n\n",
		},
		{
			"  - expect:\n    - k: gone # why\n    - k: b\n    -\n      k: lost\n  - expect: [{k: c}]\n",
			"  - expect:\n    # why\n    - k: b\n    - {k: é}\n  - expect: []\n",
		},
		{
			"  - expect:\n    - k: x # 1\n    - k: y # 2\n  - expect:\n    - k: z\n",
			"  # 1\n  - expect: # 2\n    - {k: é}\n    - {k: b}\n  - expect: []\n",
		},
		{"  - expect: [k: b]\n", "  - expect:\n      - {k: b}\n      - {k: é}\n"},
		{
			"  - expect:\n    - k: b\n    - k: > # why\n        x\n",
			"  - expect:\n    - k: b\n    # why\n    - k: é\n",
		},
		{"  - expect: [\n      {k: b}, # kept\n    ]\n", "  # kept\n  - expect:\n      - {k: b}\n      - {k: é}\n"},
	} {
		for _, save := range []func(string) string{
			func(text string) string { return text },
			func(text string) string { return "\uFEFF" + strings.ReplaceAll(text, "\n", "\r\n") },
		} {
			path := testbed.File(t, "a.yaml", save(twoRows+c.before))
			verdict, report := try(path, true)
			if got := testbed.Content(t, path); verdict != Updated || got != save(twoRows+c.after) {
				t.Errorf("%q\nbecame\n%s\n%s", save(c.before), got, report)
			}
		}
	}
}

func TestUpdateHidesNoFault(t *testing.T) {
	for steps, says := range map[string]string{
		"  - send: {k: a}\n  - expect: []\n":          "bad_time",
		"  - expect: {kk: a}\n":                       "no row has the column",
		"  - expect: &e {t: 3, k: c}\n  - send: *e\n": "no row has the column",
		"  - expect: &e {k: c}\n  - expect: *e\n":     "has an anchor",
	} {
		path := testbed.File(t, "a.yaml", twoRows+steps)
		verdict, report := try(path, true)
		if verdict < Failed || !strings.Contains(report, says) || testbed.Content(t, path) != twoRows+steps {
			t.Errorf("%s gives\n%s", steps, report)
		}
	}
}

func TestUpdateLeavesNoTestThatChecksNothing(t *testing.T) {
	verdict, report := try(testbed.File(t, "a.yaml", sessions+"  - expect: {n: 2}"), true)
	if verdict != Failed || !strings.Contains(report, "any query would pass") {
		t.Error(report)
	}
}

func TestSpelledTextIsReadAsItself(t *testing.T) {
	pieces := append(strings.Split("a70.e-+ :/#,=@?'\"\\\n\t\x00\x7f\u0085\u2028\uFEFFé😀", ""), "null", "true", "<<")
	random := rand.New(rand.NewPCG(1, 0))
	for range 2000 {
		text := ""
		for range random.IntN(4) {
			text += pieces[random.IntN(len(pieces))]
		}
		json := "{" + string(quote(text)) + ":[" + string(quote(text)) + "]}"
		roots, err := parseDocuments(spell(json))
		if err != nil {
			t.Fatalf("%s: %v", spell(json), err)
		}
		if got, err := appendJSON(nil, roots[0]); err != nil || string(got) != json {
			t.Fatalf("%s is read as %s, %v", spell(json), got, err)
		}
	}
}

func FuzzUpdate(f *testing.F) {
	f.Add("  - expect:\n    - k: b # c\n      v:\n      - 'a'\n    - {k: \"é\", v: !!str 2}\n    - k: >\n        x\n")
	f.Add("  - {expect: [{k: b, v: {a: 1}}, ], name: x}\n  - expect:")
	f.Add("  - expect:\n    - k: >\u2028        x\n")
	f.Fuzz(func(t *testing.T, steps string) {
		path := testbed.File(t, "a.yaml", twoRows+steps)
		verdict, _ := try(path, true)
		if again, report := try(path, false); verdict == Updated && again != Passed {
			t.Error(report)
		}
		if verdict != Updated && testbed.Content(t, path) != twoRows+steps {
			t.Errorf("the verdict is %v, but the file has changed", verdict)
		}
	})
}
