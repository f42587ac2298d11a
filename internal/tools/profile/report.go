package profile

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/sessionizer/sessionizer/internal/base/terminal"
)

const (
	// WidestColumns is the width of a report that has all the room that it needs.
	WidestColumns   = 100
	maxLabelColumns = 40
	// The histogram's bars take the room that is left, within these bounds.
	minBarColumns = 5
	maxBarColumns = 30
	// minReasonColumns is the least width at which a candidate's reasons wrap.
	minReasonColumns = 20
	// shownCandidates counts the chosen field too.
	shownCandidates = 4
)

// Report returns the profile as text that is safe on a terminal. It ends with a command that replays the given paths,
// unless Run returned an error. All but that command is fitted to a number of columns, as far as its tables allow.
func (p *Profile) Report(paths []string, columns int) string {
	columns = min(columns, WidestColumns)
	sections := []string{
		p.overview(columns),
		candidatesTable("Time", p.times, p.time, columns),
		candidatesTable("Key", p.keys, p.key, columns),
	}
	if m := p.measured; m != nil {
		gap := m.pauses.suggestGap()
		invitation := "A query to start from:"
		if p.isStream || len(paths) == 0 {
			invitation = "A query to start from, for the same input:"
		}
		sections = append(sections,
			"Order\n"+paragraph(m.order.describe(m.pauses.keys), columns),
			"Pauses between a key's events, and the sessions that each gap gives\n"+m.pausesTable(gap.edge, columns)+
				paragraph("A gap of "+durationText(edges[gap.edge])+" "+gap.reason+".", columns),
			"Busiest of "+counted(m.pauses.keys, "key")+"\n"+m.busiestTable(),
			invitation+"\n",
			p.command(edges[gap.edge], paths)+"\n",
		)
	}
	return strings.Join(slices.DeleteFunc(sections, func(section string) bool { return section == "" }), "\n")
}

// overview counts the events, and those that are left out.
func (p *Profile) overview(columns int) string {
	leftOut := func(count int64, noun, cause string) string {
		if count == 0 {
			return ""
		}
		return paragraph("Left out: "+counted(count, noun)+" "+cause+".", columns)
	}

	text := counted(p.survey.root.objects, "event") + "\n"
	if m := p.measured; m != nil {
		text = fmt.Sprintf("%s from %s to %s UTC\n",
			counted(m.events(), "event"), timeText(m.order.first), timeText(m.order.last))
		text += leftOut(m.nullKeys+m.emptyKeys, "event", "with no key")
		text += leftOut(m.damagedKeys, "event", "whose key is not UTF-8")
		text += leftOut(m.untimed, "event", "with no readable time")
		text += leftOut(m.future, "event", "too far ahead of the clock")
	}

	text += leftOut(p.survey.badRows, "bad record", "(the first is "+p.survey.firstBad+")")
	if p.survey.isPartial {
		text += paragraph("The events have too many fields to judge them all. --key and --time can name the others.", columns)
	}
	return text
}

// candidatesTable shows the chosen field, if there is one, and then the runners-up and the fields that are ruled out.
func candidatesTable(title string, candidates []candidate, chosen *candidate, columns int) string {
	if len(candidates) == 0 {
		return ""
	}
	shown := candidates[:min(len(candidates), shownCandidates)]
	labelColumns := 0
	for _, c := range shown {
		labelColumns = max(labelColumns, min(terminal.Width(c.field.label()), maxLabelColumns))
	}
	reasonColumns := max(minReasonColumns, columns-len("  use  ")-labelColumns-len("  "))

	var rows [][]string
	for i, c := range shown {
		verdict := "or"
		if c.score == 0 {
			verdict = "not"
		} else if i == 0 && chosen != nil {
			verdict = "use"
		}
		label := terminal.Clip(c.field.label(), maxLabelColumns)
		reasons := terminal.Wrap(terminal.Printable(strings.Join(c.reasons, "; ")), "", reasonColumns)
		for line := range strings.Lines(reasons) {
			rows = append(rows, []string{verdict, label, strings.TrimSpace(line)})
			verdict = ""
			label = ""
		}
	}

	if len(candidates) > 1 && chosen != nil {
		title += " (--" + strings.ToLower(title) + " FIELD takes another)"
	}
	return title + "\n" + table(rows, "lll")
}

// pausesTable draws the histogram with the longest bars that fit.
func (m *measurement) pausesTable(suggested, columns int) string {
	isTooWide := func(line string) bool { return terminal.Width(line) > columns }
	for barColumns := maxBarColumns; ; barColumns-- {
		text := table(m.pausesRows(suggested, barColumns), "lrlrrrl")
		if barColumns == minBarColumns || !slices.ContainsFunc(strings.Split(text, "\n"), isTooWide) {
			return text
		}
	}
}

// pausesRows has a row for each bucket from the first pause to the last, and as far as the suggested gap. A row's gap
// is the edge that ends its bucket.
func (m *measurement) pausesRows(suggested, barColumns int) [][]string {
	lengths := &m.pauses.lengths
	first := suggested
	last := suggested
	for bucket, count := range lengths {
		if count > 0 {
			first = min(first, bucket)
			last = max(last, bucket)
		}
	}
	tallest := max(1, slices.Max(lengths[:]))

	rows := [][]string{{"pause", "count", "", "gap", "sessions", "events each", ""}}
	if m.pauses.ties > 0 {
		rows = append(rows, []string{"same time", humanize.Comma(m.pauses.ties)})
	}
	for bucket := first; bucket <= last; bucket++ {
		count := lengths[bucket]
		row := []string{bucketText(bucket), humanize.Comma(count), bar(float64(count)/float64(tallest), barColumns)}
		if bucket < len(edges) {
			sessions := m.pauses.sessions(bucket)
			size := fmt.Sprintf("%.1f", float64(m.events())/float64(sessions))
			row = append(row, durationText(edges[bucket]), humanize.Comma(sessions), size)
		}
		if bucket == suggested {
			row = append(row, "<- suggested")
		}
		rows = append(rows, row)
	}
	return rows
}

func bucketText(bucket int) string {
	switch bucket {
	case 0:
		return "under " + durationText(edges[0])
	case len(edges):
		return durationText(edges[bucket-1]) + " or more"
	}
	return durationText(edges[bucket-1]) + " to " + durationText(edges[bucket])
}

// bar draws a share of some columns, in eighths of a column. Any share above zero shows.
func bar(share float64, columns int) string {
	parts := []string{"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"}
	eighths := int(math.Ceil(share * float64(columns) * 8))
	return strings.Repeat("█", eighths/8) + parts[eighths%8]
}

func (m *measurement) busiestTable() string {
	var rows [][]string
	for _, key := range m.pauses.busiest {
		name := terminal.Clip(terminal.Printable(key.name), maxLabelColumns)
		share := float64(key.events) / float64(m.events())
		rows = append(rows, []string{name, counted(key.events, "event"), percent(share)})
	}
	return table(rows, "lrr")
}

// table lays out printable cells. alignments has a letter for each column: l for left, and r for right.
func table(rows [][]string, alignments string) string {
	widths := make([]int, len(alignments))
	for _, row := range rows {
		for column, cell := range row {
			widths[column] = max(widths[column], terminal.Width(cell))
		}
	}

	var text strings.Builder
	for _, row := range rows {
		line := ""
		for column, cell := range row {
			padding := strings.Repeat(" ", widths[column]-terminal.Width(cell))
			if alignments[column] == 'r' {
				line += "  " + padding + cell
			} else {
				line += "  " + cell + padding
			}
		}
		text.WriteString(strings.TrimRight(line, " ") + "\n")
	}
	return text.String()
}

func paragraph(text string, columns int) string { return terminal.Wrap(text, "  ", columns) }

func timeText(micros int64) string { return time.UnixMicro(micros).UTC().Format(time.DateTime) }

func counted(count int64, noun string) string {
	return humanize.Comma(count) + " " + english.PluralWord(int(count), noun, "")
}

// percent writes a share, and never rounds it to none or to all.
func percent(share float64) string {
	switch {
	case share < 0.001:
		return "under 0.1%"
	case share > 0.999 && share < 1:
		return "over 99.9%"
	}
	return fmt.Sprintf("%.1f%%", 100*share)
}
