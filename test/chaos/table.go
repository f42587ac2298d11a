//go:build linux

package main

import (
	"fmt"
	"strings"
	"text/tabwriter"
)

// table is a table of text, which goes to stdout when it is flushed.
type table struct {
	cells *tabwriter.Writer
	text  *strings.Builder
}

func newTable(headings ...any) table {
	text := &strings.Builder{}
	t := table{cells: tabwriter.NewWriter(text, 0, 0, 2, ' ', 0), text: text}
	t.row(headings...)
	return t
}

func (t table) row(cells ...any) {
	for i, cell := range cells {
		if i > 0 {
			fmt.Fprint(t.cells, "\t")
		}
		fmt.Fprint(t.cells, cell)
	}
	fmt.Fprintln(t.cells)
}

// Flush prints the table, after a blank line.
func (t table) Flush() error {
	if err := t.cells.Flush(); err != nil {
		return err
	}
	_, err := fmt.Print("\n", t.text)
	return err
}
