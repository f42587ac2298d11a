package browser

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/sessionizer/sessionizer/internal/testbed"
)

// Eval returns the value of a JavaScript expression.
func Eval[T any](p *Page, expression string) T {
	p.t.Helper()
	var answer struct {
		Result           struct{ Value T }
		ExceptionDetails json.RawMessage
	}
	p.call("Runtime.evaluate", params{"expression": expression, "returnByValue": true, "awaitPromise": true}, &answer)
	if answer.ExceptionDetails != nil {
		p.t.Fatalf("%s: %s", expression, answer.ExceptionDetails)
	}
	return answer.Result.Value
}

// Visit loads a page.
func (p *Page) Visit(url string) {
	p.t.Helper()
	p.call("Page.navigate", params{"url": url}, nil)
}

// Count returns how many elements match a selector.
func (p *Page) Count(selector string) int {
	p.t.Helper()
	return Eval[int](p, fmt.Sprintf("document.querySelectorAll(%q).length", selector))
}

// Text returns what can be seen of the first element that matches.
func (p *Page) Text(selector string) string {
	p.t.Helper()
	const script = `(e => e?.checkVisibility() ? e.innerText : "")(document.querySelector(%q))`
	return Eval[string](p, fmt.Sprintf(script, selector))
}

// Await waits until an element shows some text.
func (p *Page) Await(selector, part string) {
	p.t.Helper()
	deadline := time.Now().Add(testbed.Patience)
	for !strings.Contains(p.Text(selector), part) {
		if time.Now().After(deadline) {
			p.t.Fatalf("%s does not show %q, but:\n%s", selector, part, p.Text(selector))
		}
		time.Sleep(50 * time.Millisecond)
	}
}

// AwaitTrue waits until a JavaScript expression is true.
func (p *Page) AwaitTrue(expression string) {
	p.t.Helper()
	testbed.Eventually(p.t, expression, func() bool { return Eval[bool](p, expression) })
}

// Prefer sets the colour scheme that the visitor prefers, which is "light" or "dark".
func (p *Page) Prefer(scheme string) {
	p.t.Helper()
	p.call("Emulation.setEmulatedMedia", params{
		"features": []params{{"name": "prefers-color-scheme", "value": scheme}},
	}, nil)
}

// Resize sets the size of the window.
func (p *Page) Resize(width, height int) {
	p.t.Helper()
	p.call("Emulation.setDeviceMetricsOverride", params{
		"width":             width,
		"height":            height,
		"deviceScaleFactor": 1,
		"mobile":            false,
	}, nil)
	// A page redraws itself in the frames after a change of size.
	Eval[bool](p, `(async () => {
		for (let frame = 0; frame < 3; frame++) await new Promise(requestAnimationFrame);
		return true;
	})()`)
}

// Screenshot returns the whole page at a width, as a PNG.
func (p *Page) Screenshot(width int) []byte {
	p.t.Helper()
	p.Resize(width, 100)
	p.Resize(width, Eval[int](p, "document.documentElement.scrollHeight"))
	var shot struct{ Data []byte }
	p.call("Page.captureScreenshot", params{}, &shot)
	return shot.Data
}
