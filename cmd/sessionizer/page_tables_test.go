//go:build unix

package main

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sessionizer/sessionizer/internal/testbed"
	"github.com/sessionizer/sessionizer/internal/testbed/browser"
)

func TestThePageShowsTablesAndKeepsTheirTextAsText(t *testing.T) {
	t.Parallel()
	b := testbed.Embedded(t)
	b.CreateTopic(b.Input, 1, nil)
	path := testbed.File(t, "<i>plans.csv", "u,plan\nada,pro\n")
	query := fmt.Sprintf("QUERY=SELECT p.plan FROM e LEFT JOIN '%s' AS p ON p.u = e.u", path)
	service := spawn(t, b.Environ(query), "run")
	page := browser.Open(t, "http://"+service.httpAddr()+"/")

	b.Produce(&kgo.Record{Value: []byte(`{}`)})
	page.Await("#tables", "no event has had the key")
	b.Produce(&kgo.Record{Value: []byte(`{"u":"ada"}`)}, &kgo.Record{Value: []byte(`{"u":"bob"}`)})
	page.Await("#tables", "50% of 2")
	testbed.Mentions(t, page.Text("#tables"), "<i>plans.csv", "current", "1 with a NULL key")

	testbed.Rewrite(t, path, "u,plan\n<hr>,a\n<hr>,b\n")
	page.Await("#tables", "last good copy")
	page.Await("#tables", "<hr>")
	if n := page.Count("body :is(i, hr)"); n != 0 {
		t.Errorf("%d elements came from text", n)
	}
}
