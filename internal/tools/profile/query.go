package profile

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/sessionizer/sessionizer/internal/format"
)

// keywords are the words that a query must quote to mean a field, in lower case.
var keywords = wordList(`select from where having as and or not case when then else distinct null true false all
	window window_start window_end interval current_date current_timestamp`)

var plainName = regexp.MustCompile(`^\pL[\pL\pN_]*$`)

// spell writes a path as a query does.
func spell(path format.Path) string {
	var names []string
	for _, step := range path {
		name := step.Name
		if !plainName.MatchString(name) || keywords.has(strings.ToLower(name)) {
			name = `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
		}
		names = append(names, name)
	}
	return strings.Join(names, ".")
}

// query returns the lines of a query that gives the measured sessions for a gap.
func (m *measurement) query(gap int64) []string {
	from := m.unusedName("events")
	element := m.unusedName("e")
	if m.array() != nil {
		from += ", UNNEST(" + spell(m.array().path) + ") AS " + element
	}
	reference := func(f *field) string {
		if f.array != nil {
			return element + "." + spell(f.path)
		}
		return spell(f.path)
	}
	key := reference(m.key)
	at := reference(m.time)
	if m.time.clock != nil {
		at += " || ' ' || " + reference(m.time.clock)
	}

	column := key
	if !plainName.MatchString(key) {
		column += " AS " + m.unusedName("key")
	}
	lines := []string{
		fmt.Sprintf("SELECT %s, count(*) AS %s,", column, m.unusedName("events")),
		fmt.Sprintf("       date_diff('second', min(%s), max(%s)) AS %s", at, at, m.unusedName("seconds")),
		"FROM " + from,
	}
	if m.emptyKeys > 0 {
		lines = append(lines, "WHERE CAST("+key+" AS VARCHAR) <> ''")
	} else if m.nullKeys > 0 {
		lines = append(lines, "WHERE "+key+" IS NOT NULL")
	}
	return append(lines, fmt.Sprintf("GROUP BY %s, SESSION(%s, '%s')", key, at, durationText(gap)))
}

// unusedName returns a name for the query to define, which none of the fields that the query reads has.
func (m *measurement) unusedName(name string) string {
	used := slices.Concat(m.key.path, m.time.path)
	if m.time.clock != nil {
		used = append(used, m.time.clock.path...)
	}
	if m.array() != nil {
		used = append(used, m.array().path...)
	}
	for slices.ContainsFunc(used, func(step format.Step) bool { return strings.EqualFold(step.Name, name) }) {
		name += "_"
	}
	return name
}

// command returns a shell command that replays the paths with the query for a gap.
func (p *Profile) command(gap int64, paths []string) string {
	m := p.measured
	var parts []string
	if !m.timeFormat.IsAuto() {
		parts = append(parts, "SESSIONIZER_TIME_FORMAT="+shellWord(m.timeFormat.String()))
	}
	if zone := m.timeFormat.Zone(); zone != time.UTC {
		parts = append(parts, "SESSIONIZER_TIME_ZONE="+shellWord(zone.String()))
	}
	if p.isStream && m.order.longestAcrossFiles > 0 {
		parts = append(parts, "SESSIONIZER_WATERMARK_DELAY="+delayText(m.order.longestAcrossFiles))
	}

	parts = append(parts, "sessionizer", "replay")
	for _, path := range paths {
		if path != "-" && strings.HasPrefix(path, "-") {
			path = "./" + path
		}
		parts = append(parts, shellWord(path))
	}
	query := "\n  " + strings.Join(m.query(gap), "\n  ")
	return strings.Join(append(parts, "--query", shellWord(query)), " ")
}
