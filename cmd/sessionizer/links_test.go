package main

import (
	"os"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/testbed"
)

// manual returns the paths of the README, the changelog and the pages under docs.
func manual(t *testing.T) []string {
	t.Helper()
	files, err := os.ReadDir("../../docs")
	testbed.Must(t, err)
	paths := []string{"README.md", "CHANGELOG.md"}
	for _, file := range files {
		if path.Ext(file.Name()) == ".md" {
			paths = append(paths, "docs/"+file.Name())
		}
	}
	return paths
}

// captures returns the first group of each match.
func captures(pattern, text string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

var (
	codeBlock    = regexp.MustCompile("(?s)```.*?```")
	codeSpan     = regexp.MustCompile("`[^`]*`")
	notInAnchors = regexp.MustCompile(`[^\pL\pN _-]`)
)

// anchors returns those that GitHub gives a page's headings.
func anchors(text string) (all []string) {
	seen := map[string]int{}
	for _, heading := range captures(`(?m)^#+ (.*)`, codeBlock.ReplaceAllString(text, "")) {
		anchor := strings.ReplaceAll(notInAnchors.ReplaceAllString(strings.ToLower(heading), ""), " ", "-")
		seen[anchor]++
		if seen[anchor] > 1 {
			anchor += "-" + strconv.Itoa(seen[anchor]-1)
		}
		all = append(all, anchor)
	}
	return all
}

func TestEveryLinkInTheManualLeadsSomewhere(t *testing.T) {
	for _, from := range manual(t) {
		prose := codeSpan.ReplaceAllString(codeBlock.ReplaceAllString(page(t, from), ""), "")
		links := captures(`\]\(([^):]+)\)`, prose) // one with a colon leads outside
		if from == "README.md" && len(links) == 0 {
			t.Error("found no links in the README")
		}
		for _, link := range links {
			file, anchor, _ := strings.Cut(link, "#")
			to := from
			if file != "" {
				to = path.Join(path.Dir(from), file)
			}
			if _, err := os.Stat("../../" + to); err != nil {
				t.Errorf("%s links to %s, which does not exist", from, link)
			} else if anchor != "" && !slices.Contains(anchors(page(t, to)), anchor) {
				t.Errorf("%s links to %s, which is no heading", from, link)
			}
		}
	}
}
