package browser

import "fmt"

// point is a place in the window.
type point struct{ X, Y float64 }

// middleOf scrolls an element into view, and returns its middle.
func (p *Page) middleOf(selector string) point {
	p.t.Helper()
	const script = `(e => {
		e.scrollIntoView({block: "center"});
		const box = e.getBoundingClientRect();
		return {x: box.x + box.width / 2, y: box.y + box.height / 2};
	})(document.querySelector(%q))`
	return Eval[point](p, fmt.Sprintf(script, selector))
}

// Hover rests the pointer on the middle of an element.
func (p *Page) Hover(selector string) {
	p.t.Helper()
	at := p.middleOf(selector)
	p.call("Input.dispatchMouseEvent", params{"type": "mouseMoved", "x": at.X, "y": at.Y}, nil)
}

// Click clicks the middle of an element with the mouse.
func (p *Page) Click(selector string) {
	p.t.Helper()
	p.clickAt(p.middleOf(selector), 1)
}

// DoubleClick clicks the middle of an element, calls between, and clicks the same place again, whatever is there now.
func (p *Page) DoubleClick(selector string, between func()) {
	p.t.Helper()
	at := p.middleOf(selector)
	p.clickAt(at, 1)
	between()
	p.clickAt(at, 2)
}

func (p *Page) clickAt(at point, count int) {
	p.t.Helper()
	for _, event := range []string{"mousePressed", "mouseReleased"} {
		p.call("Input.dispatchMouseEvent", params{
			"type":       event,
			"x":          at.X,
			"y":          at.Y,
			"button":     "left",
			"clickCount": count,
		}, nil)
	}
}

// Tap touches the middle of an element.
func (p *Page) Tap(selector string) {
	p.t.Helper()
	at := p.middleOf(selector)
	p.call("Input.dispatchTouchEvent", params{"type": "touchStart", "touchPoints": []params{{"x": at.X, "y": at.Y}}}, nil)
	p.call("Input.dispatchTouchEvent", params{"type": "touchEnd", "touchPoints": []params{}}, nil)
}

// Key is a key of the keyboard.
type Key struct {
	name string
	code int
	text string // what it types
}

// The keys that Press knows.
var (
	Tab    = Key{name: "Tab", code: 9}
	Return = Key{name: "Enter", code: 13, text: "\r"}
	Escape = Key{name: "Escape", code: 27}
)

// Press presses some keys, one after the other.
func (p *Page) Press(keys ...Key) {
	p.t.Helper()
	for _, key := range keys {
		p.call("Input.dispatchKeyEvent", params{
			"type":                  "keyDown",
			"key":                   key.name,
			"windowsVirtualKeyCode": key.code,
			"text":                  key.text,
		}, nil)
	}
}

func (p *Page) focus(selector string) {
	p.t.Helper()
	Eval[bool](p, fmt.Sprintf("document.querySelector(%q).focus(), true", selector))
}

// Activate presses a button with the keyboard. Unlike Click, it cannot miss a button that moves meanwhile.
func (p *Page) Activate(selector string) {
	p.t.Helper()
	p.focus(selector)
	p.Press(Return)
}

// Enter types over a field's text, and presses Return.
func (p *Page) Enter(selector, text string) {
	p.t.Helper()
	p.focus(selector)
	Eval[bool](p, `document.execCommand("selectAll")`)
	p.call("Input.insertText", params{"text": text}, nil)
	p.Press(Return)
}
