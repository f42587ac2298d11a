//go:build unix

package main

import (
	"testing"

	"github.com/sessionizer/sessionizer/internal/testbed/browser"
)

func checkQueryIsNearTheTop(t *testing.T, page *browser.Page) {
	t.Helper()
	page.Await("#query", "GROUP BY person, SESSION('20s')")
	if !browser.Eval[bool](page, `document.querySelector("#query").getBoundingClientRect().bottom < innerHeight`) {
		t.Error("the query is not on the first screen")
	}
}

func checkContrastOfLinks(t *testing.T, page *browser.Page) {
	t.Helper()
	const contrast = `(() => {
		const luminance = (colour) => {
			const linear = (c) => (c <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4);
			const [r, g, b] = colour.match(/\d+/g).map((c) => linear(c / 255));
			return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
		};
		const link = luminance(getComputedStyle(document.querySelector("nav a")).color);
		const ground = luminance(getComputedStyle(document.body).backgroundColor);
		return Math.max(link / ground, ground / link);
	})()`
	for _, scheme := range []string{"dark", "light"} {
		page.Prefer(scheme)
		if ratio := browser.Eval[float64](page, contrast); ratio < 4.5 {
			t.Errorf("in %s mode, links have a contrast of %.1f", scheme, ratio)
		}
	}
}

func checkNothingIsClippedOnAPhone(t *testing.T, page *browser.Page) {
	t.Helper()
	page.Resize(390, 800)
	const clipped = `[...document.querySelectorAll("td, dt, dd, pre, p, h3, .lane text, .lane button")].filter((e) => {
		const box = e.getBoundingClientRect();
		const frame = e.parentElement.closest("svg, aside, section, body").getBoundingClientRect();
		const sticksOut = box.left < frame.left || box.right > Math.min(frame.right, innerWidth);
		return e.checkVisibility() && (sticksOut || (e instanceof HTMLElement && e.scrollWidth > e.clientWidth + 1));
	}).map((e) => e.textContent)`
	if texts := browser.Eval[[]string](page, clipped); len(texts) > 0 {
		t.Errorf("on a phone these are clipped: %q", texts)
	}
	if page.Count(".lane text") == 0 {
		t.Error("on a phone the axis has no label")
	}
	if width := browser.Eval[int](page, "document.documentElement.scrollWidth"); width > 390 {
		t.Errorf("on a phone the page is %d wide", width)
	}
}

// awaitNoticeAtTheFoot waits for a notice, and checks that a visitor who has scrolled to the end sees it.
func awaitNoticeAtTheFoot(t *testing.T, page *browser.Page, text string) {
	t.Helper()
	page.Await("#notice", text)
	const isInView = `(() => {
		scrollTo(0, document.documentElement.scrollHeight);
		const box = document.querySelector("#notice").getBoundingClientRect();
		return scrollY > innerHeight && !!document.elementFromPoint(innerWidth / 2, box.top + 5)?.closest("#notice");
	})()`
	if !browser.Eval[bool](page, isInView) {
		t.Errorf("at the foot of the page, %q is out of view", text)
	}
}
