package engine_test

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sessionizer/sessionizer/internal/testbed"
)

var rewrite = flag.Bool("rewrite", false, "replace the expected lines of the scripts in testdata with what happens")

// A query script is a heading, and then blocks, with a blank line before each. testdata/queries.txt describes
// the lines of a block.

func TestQueries(t *testing.T)        { runQueryScript(t, "testdata/queries.txt") }
func TestEnvelopes(t *testing.T)      { runQueryScript(t, "testdata/envelopes.txt") }
func TestChangedQueries(t *testing.T) { runQueryScript(t, "testdata/changes.txt") }
func TestCaps(t *testing.T)           { runQueryScript(t, "testdata/caps.txt") }
func TestValues(t *testing.T)         { runQueryScript(t, "testdata/values.txt") }

type lineKind int

const (
	commentLine lineKind = iota
	expectedLine
	settingLine
	queryLine
	wholeLine // results are shown with their stamps
	stepLine
)

// scriptSettings are the settings that a script may have. The product only warns of an unknown setting.
var scriptSettings = []string{
	"ALLOWED_LATENESS", "BAD_DATA", "CAP", "DEDUP_BY", "DEDUP_WINDOW", "EARLY_INTERVAL", "FORMAT", "FRAMING",
	"MAX_FUTURE", "STATE_TTL", "TIME", "TIME_FORMAT", "TIME_ZONE", "WATERMARK_DELAY",
}

func classify(line string) (lineKind, error) {
	startsWith := func(prefixes ...string) bool {
		return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(line, prefix) })
	}
	name, _, isAssignment := strings.Cut(line, "=")
	switch {
	case startsWith("# "):
		return commentLine, nil
	case startsWith("> ", "! ", "? "):
		return expectedLine, nil
	case startsWith("SELECT ", "WITH "):
		return queryLine, nil
	case startsWith("{"), line == "barrier", line == "tick", line == "end":
		return stepLine, nil
	case line == "whole":
		return wholeLine, nil
	case isAssignment && slices.Contains(scriptSettings, name):
		return settingLine, nil
	}
	return 0, fmt.Errorf("unknown line %q", line)
}

// queryScript is a parsed script. Every line of its blocks can be classified.
type queryScript struct {
	heading string
	blocks  [][]string
}

func parseQueryScript(text string) (queryScript, error) {
	paragraphs := strings.Split(strings.TrimSpace(text), "\n\n")
	script := queryScript{heading: paragraphs[0]}
	for line := range strings.SplitSeq(script.heading, "\n") {
		if !strings.HasPrefix(line, "# ") {
			return queryScript{}, fmt.Errorf("unknown line %q in the heading", line)
		}
	}

	for _, paragraph := range paragraphs[1:] {
		block := strings.Split(paragraph, "\n")
		hasStep := false
		for _, line := range block {
			kind, err := classify(line)
			if err != nil {
				return queryScript{}, err
			}
			if kind == stepLine {
				hasStep = true
			}
		}
		if !hasStep {
			return queryScript{}, fmt.Errorf("the block %q has no step", block[0])
		}
		script.blocks = append(script.blocks, block)
	}
	if len(script.blocks) == 0 {
		return queryScript{}, errors.New("the script checks nothing")
	}
	return script, nil
}

func (s queryScript) String() string {
	text := s.heading
	for _, block := range s.blocks {
		text += "\n\n" + strings.Join(block, "\n")
	}
	return text + "\n"
}

// rewriteQueryScript replaces the expected lines of a script with what happens.
func rewriteQueryScript(t *testing.T, path string) {
	script, err := parseQueryScript(testbed.Content(t, path))
	testbed.Must(t, err)
	for i, block := range script.blocks {
		script.blocks[i] = (&player{t: t}).play(block)
	}
	testbed.Rewrite(t, path, script.String())
}

// runQueryScript plays each block plainly, with a restart after each step, with random batches and restores,
// and with a rescale after each step, which may change the order of results.
func runQueryScript(t *testing.T, path string) {
	t.Parallel()
	if *rewrite {
		rewriteQueryScript(t, path)
	}
	script, err := parseQueryScript(testbed.Content(t, path))
	testbed.Must(t, err)
	for _, block := range script.blocks {
		t.Run(strings.TrimPrefix(block[0], "# "), func(t *testing.T) {
			players := []*player{{t: t}, {t: t, restarts: true}}
			for seed := range uint64(3) {
				players = append(players, &player{t: t, random: seeded(seed)})
			}
			for _, p := range players {
				testbed.SameLines(t, p.play(block), block)
			}
			if slices.ContainsFunc(block, lateWithinRecord.MatchString) {
				return // through a shuffle, a record's events arrive before the time that they move
			}
			rescaled := &player{t: t, partitions: []int{3, 1, 2}}
			testbed.SameLines(t, sorted(rescaled.play(block)), sorted(block))
		})
	}
}

var lateWithinRecord = regexp.MustCompile(`^! \d+\.\d+:late`)

// player plays one block of a query script.
type player struct {
	t          *testing.T
	random     *rand.Rand
	restarts   bool  // after each step
	partitions []int // to rescale to after each step, in turn
	steps      int

	settings    []string
	showsStamps bool
	driver      *driver // nil until the first step
}

// play returns the block as it turned out.
func (p *player) play(block []string) []string {
	p.settings = []string{"WATERMARK_DELAY=0s"}
	var played []string
	for _, line := range block {
		kind, _ := classify(line)
		if kind == expectedLine {
			continue
		}
		played = append(played, line)

		switch kind {
		case settingLine:
			p.set(line)
		case queryLine:
			p.set("QUERY=" + line)
		case wholeLine:
			p.showsStamps = true
		case stepLine:
			p.step(line)
			played = append(played, p.takeOutput()...)
		}
	}
	return played
}

func (p *player) set(setting string) {
	p.settings = append(p.settings, setting)
	if p.driver != nil {
		p.driver.restart(p.settings...)
	}
}

func (p *player) step(line string) {
	if p.driver == nil {
		p.driver = newDriver(p.t, p.random, p.settings...)
	}
	d := p.driver
	switch line {
	case "end":
		d.flush()
	case "barrier":
		d.publish()
	case "tick":
		d.random = nil // a restore would start the interval anew
		d.tick(0).tick(time.Hour)
		d.random = p.random
	default:
		d.feed(line)
	}
	if p.restarts {
		d.restart(p.settings...)
	}
	if p.partitions != nil {
		d.rescale(p.partitions[p.steps%len(p.partitions)]).settle()
	}
	p.steps++
}

// takeOutput returns the expected lines for what has come out since the last call.
func (p *player) takeOutput() []string {
	var lines []string
	for _, result := range p.driver.results {
		if !p.showsStamps {
			result = withoutStamps(result)
		}
		lines = append(lines, "> "+idPattern.ReplaceAllString(result, `"ID"`))
	}
	for _, rejected := range p.driver.rejected {
		lines = append(lines, "! "+rejected)
	}
	for _, warning := range p.driver.warned {
		lines = append(lines, "? "+warning)
	}

	p.driver.results = nil
	p.driver.rejected = nil
	p.driver.warned = nil
	return lines
}

// A column script has blocks of events, with two blank lines between blocks. The events of a block form one
// session. Each line "expression => JSON" after them gives the value of a column for that session.

func TestExpressions(t *testing.T) { runColumnScript(t, "testdata/expressions.txt", "first(%s)") }
func TestAggregates(t *testing.T)  { runColumnScript(t, "testdata/aggregates.txt", "%s") }

// runColumnScript takes the format that makes a column of an expression.
func runColumnScript(t *testing.T, path, column string) {
	script := testbed.Content(t, path)
	played, err := playColumnScript(t, script, column)
	testbed.Must(t, err)
	if *rewrite {
		testbed.Rewrite(t, path, played)
		return
	}
	testbed.SameLines(t, strings.Split(played, "\n"), strings.Split(script, "\n"))
}

// playColumnScript returns the script as it turned out.
func playColumnScript(t *testing.T, script, column string) (string, error) {
	const arrow = " => "
	checks := 0
	var blocks []string
	for block := range strings.SplitSeq(script, "\n\n\n") {
		var events []string
		lines := strings.Split(block, "\n")
		for i, line := range lines {
			expression, _, isCheck := strings.Cut(line, arrow)
			switch {
			case line == "", strings.HasPrefix(line, "# "):
				continue
			case strings.HasPrefix(line, "{"):
				events = append(events, line)
			case isCheck:
				lines[i] = expression + arrow + computeColumn(t, events, fmt.Sprintf(column, strings.TrimSpace(expression)))
				checks++
			default:
				return "", fmt.Errorf("unknown line %q", line)
			}
		}
		blocks = append(blocks, strings.Join(lines, "\n"))
	}
	if checks == 0 {
		return "", errors.New("the script checks nothing")
	}
	return strings.Join(blocks, "\n\n\n"), nil
}

// computeColumn returns a column's JSON for the session of some events, which must not depend on batches, restores
// or rescales.
func computeColumn(t *testing.T, events []string, column string) string {
	t.Helper()
	settings := []string{"WATERMARK_DELAY=1h", "QUERY=SELECT " + column + " AS x FROM e GROUP BY SESSION('10s')"}
	results := newDriver(t, nil, settings...).feed(events...).flush().results
	if len(results) != 1 {
		t.Fatalf("%s gave %v", column, results)
	}
	testbed.SameLines(t, newDriver(t, seeded(1), settings...).feed(events...).flush().results, results)
	half := len(events) / 2
	rescaled := newDriver(t, nil, settings...).feed(events[:half]...).rescale(3).feed(events[half:]...).rescale(1)
	testbed.SameLines(t, rescaled.flush().results, results)

	computed, _, _ := strings.Cut(results[0], `,"window":`)
	return strings.TrimPrefix(computed, `{"x":`)
}

func TestAScriptWithAnUnknownLineIsRefused(t *testing.T) {
	for _, unknown := range []string{"flush", "ends", " end", "WATERMARK_DELAI=1s", "select k FROM e", ">{}", "#title"} {
		_, err := parseQueryScript("# heading\n\n# title\nSELECT k FROM e\n" + unknown + "\nend\n")
		testbed.Mentions(t, fmt.Sprint(err), "unknown line", unknown)

		_, err = playColumnScript(t, `{"t":1}`+"\n"+unknown+"\nt => 1\n", "first(%s)")
		testbed.Mentions(t, fmt.Sprint(err), "unknown line", unknown)
	}

	for script, want := range map[string]string{
		"SELECT k FROM e\nend\n\n# title\nend":  "unknown line",
		"# heading\n\n# title\nSELECT k FROM e": "has no step",
		"# heading":                             "checks nothing",
	} {
		_, err := parseQueryScript(script)
		testbed.Mentions(t, fmt.Sprint(err), want)
	}
}

func TestARewriteReplacesOnlyTheExpectedLines(t *testing.T) {
	const start = "# heading\n\n# title\nSELECT k FROM e\n" + `{"t":1,"k":2}` + "\n"
	path := testbed.File(t, "script.txt", start+"> wrong\n! wrong\n{\n")
	rewriteQueryScript(t, path)
	if got := testbed.Content(t, path); got != start+`> {"k":2}`+"\n{\n! 1:invalid_json\n" {
		t.Errorf("the query script became\n%s", got)
	}

	got, err := playColumnScript(t, `{"t":1}`+"\n\n# sums\nt + 1 => 3\n", "first(%s)")
	if err != nil || got != `{"t":1}`+"\n\n# sums\nt + 1 => 2\n" {
		t.Errorf("the column script became\n%s, %v", got, err)
	}
}
