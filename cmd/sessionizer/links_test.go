package main

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/testbed"
)

var (
	codeBlock    = regexp.MustCompile("(?s)```.*?```")
	codeSpan     = regexp.MustCompile("`[^`]*`")
	notInAnchors = regexp.MustCompile(`[^\pL\pN _-]`)
)

func TestEveryLinkInTheManualLeadsSomewhere(t *testing.T) {
	for _, from := range manual(t) {
		prose := codeBlock.ReplaceAllString(page(t, from), "")
		prose = codeSpan.ReplaceAllString(prose, "")

		// A link with a colon has a scheme, and so leads outside the repository.
		links := captures(`\]\(([^):]+)\)`, prose)
		if from == "README.md" && len(links) == 0 {
			t.Error("found no links in the README")
		}

		for _, link := range links {
			file, anchor, _ := strings.Cut(link, "#")
			target := from
			if file != "" {
				target = path.Join(path.Dir(from), file)
			}
			checkLink(t, from, target, anchor)
		}
	}
}

// The alerts, the dashboard, error messages and comments all name pages of the manual.
func TestEveryPageThatTheCodeNamesExists(t *testing.T) {
	reference := regexp.MustCompile(`\b(docs/[a-z-]+\.md)(?:#([\w-]+))?`)
	extensions := []string{".go", ".html", ".js", ".json", ".tpl", ".txt", ".xml", ".yaml", ".yml"}
	roots := []string{"bench", "cmd", "compose", "docker-compose.yml", "examples", "guest", "helm", "internal", "test"}

	anchored := 0
	for _, from := range filesUnder(t, roots...) {
		if !slices.Contains(extensions, path.Ext(from)) {
			continue
		}
		for _, match := range reference.FindAllStringSubmatch(page(t, from), -1) {
			checkLink(t, from, match[1], match[2])
			if match[2] != "" {
				anchored++
			}
		}
	}

	if anchored == 0 {
		t.Error("found no link to a heading, though every alert has such a link")
	}
}

func TestEachPageOfTheManualHasOneTitle(t *testing.T) {
	for _, name := range manual(t) {
		titles := captures(`(?m)^# (.*)`, codeBlock.ReplaceAllString(page(t, name), ""))
		if len(titles) != 1 {
			t.Errorf("%s has the titles %q", name, titles)
		}
	}
}

// checkLink fails the test unless the target exists and has the anchor, which may be empty.
func checkLink(t *testing.T, from, target, anchor string) {
	t.Helper()
	if _, err := os.Stat(path.Join(repositoryRoot, target)); err != nil {
		t.Errorf("%s links to %s, which does not exist", from, target)
		return
	}
	if anchor != "" && !slices.Contains(anchors(page(t, target)), anchor) {
		t.Errorf("%s links to %s#%s, which is not a heading", from, target, anchor)
	}
}

// anchors returns the anchors that GitHub gives to a page's headings.
func anchors(text string) []string {
	var all []string
	uses := map[string]int{}
	for _, heading := range captures(`(?m)^#+ (.*)`, codeBlock.ReplaceAllString(text, "")) {
		anchor := notInAnchors.ReplaceAllString(strings.ToLower(heading), "")
		anchor = strings.ReplaceAll(anchor, " ", "-")

		earlier := uses[anchor]
		uses[anchor]++
		if earlier > 0 {
			anchor += "-" + strconv.Itoa(earlier)
		}
		all = append(all, anchor)
	}
	return all
}

// manual returns the paths of the repository's Markdown pages.
func manual(t *testing.T) []string {
	t.Helper()
	var paths []string
	for _, pattern := range []string{"*.md", "docs/*.md", "bench/*/README.md", "test/*/README.md"} {
		matches, err := fs.Glob(os.DirFS(repositoryRoot), pattern)
		testbed.Must(t, err)
		paths = append(paths, matches...)
	}
	return paths
}

// filesUnder returns the path of every file in or under the roots. All paths are relative to the repository.
func filesUnder(t *testing.T, roots ...string) []string {
	t.Helper()
	var paths []string
	collect := func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if !entry.IsDir() {
			paths = append(paths, name)
		}
		return nil
	}
	for _, root := range roots {
		testbed.Must(t, fs.WalkDir(os.DirFS(repositoryRoot), root, collect))
	}
	return paths
}
