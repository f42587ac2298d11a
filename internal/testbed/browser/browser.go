// Package browser drives a headless Chromium for tests, over the DevTools protocol on a pipe.
package browser

import (
	"bufio"
	"cmp"
	"encoding/json"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/sessionizer/sessionizer/internal/testbed"
)

// Page is one tab. It is for one goroutine.
type Page struct {
	t        *testing.T
	commands *os.File
	answers  *os.File
	reader   *bufio.Reader
	session  string
	sent     int

	// Requests has the URL of everything that the page has loaded, and Errors its
	// exceptions and what the browser has refused it.
	Requests, Errors []string
}

// params are a command's, which differ for each.
type params map[string]any

// Open starts the Chromium that TEST_CHROMIUM names or the PATH has, or skips. It can reach only 127.0.0.1.
func Open(t *testing.T, url string) *Page {
	t.Helper()
	program, err := exec.LookPath(cmp.Or(os.Getenv("TEST_CHROMIUM"), "chromium"))
	if err != nil {
		t.Skip("needs Chromium")
	}
	p := &Page{t: t}
	p.start(program)
	var tab struct{ TargetID, SessionID string }
	p.call("Target.createTarget", params{"url": "about:blank"}, &tab)
	p.call("Target.attachToTarget", params{"targetId": tab.TargetID, "flatten": true}, &tab)
	p.session = tab.SessionID
	for _, domain := range []string{"Runtime", "Log", "Network"} {
		p.call(domain+".enable", params{}, nil)
	}
	p.Resize(1280, 800)
	p.Visit(url)
	return p
}

func (p *Page) start(program string) {
	args := []string{
		"--headless", "--remote-debugging-pipe", "--user-data-dir=" + p.t.TempDir(), "--disable-gpu", "--disable-quic", "--no-first-run", "--hide-scrollbars",
		"--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-dev-shm-usage", "--no-proxy-server",
		"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox") // it does not start as root otherwise
	}
	var (
		log          testbed.Buffer
		reads, sends *os.File
		err          error
	)
	reads, p.commands, err = os.Pipe()
	testbed.Must(p.t, err)
	defer reads.Close()
	p.answers, sends, err = os.Pipe()
	testbed.Must(p.t, err)
	defer sends.Close()
	p.reader = bufio.NewReader(p.answers)
	cmd := exec.CommandContext(p.t.Context(), program, args...)
	// It ends when its pipe does. Waiting for the end of its log waits for its children too.
	cmd.ExtraFiles = []*os.File{reads, sends}
	cmd.Stderr = &log
	cmd.Cancel = p.commands.Close
	cmd.WaitDelay = testbed.Patience
	testbed.Must(p.t, cmd.Start())
	p.t.Cleanup(func() {
		_ = cmd.Wait()
		_ = p.answers.Close()
		if p.t.Failed() {
			p.t.Logf("the page had the errors %q, and Chromium logged:\n%s", p.Errors, &log)
		}
	})
}

// message is an answer, or an event.
type message struct {
	ID     int
	Result json.RawMessage
	Error  json.RawMessage
	Method string
	Params struct {
		Request          struct{ URL string }
		Entry            struct{ Level, Text string }
		ExceptionDetails json.RawMessage
	}
}

// call decodes the answer into result, unless that is nil.
func (p *Page) call(method string, with params, result any) {
	p.t.Helper()
	p.sent++
	command, err := json.Marshal(struct {
		ID      int    `json:"id"`
		Session string `json:"sessionId,omitempty"`
		Method  string `json:"method"`
		Params  params `json:"params"`
	}{p.sent, p.session, method, with})
	testbed.Must(p.t, err)
	_, err = p.commands.Write(append(command, 0))
	testbed.Must(p.t, err)
	testbed.Must(p.t, p.answers.SetReadDeadline(time.Now().Add(testbed.Patience)))
	for {
		text, err := p.reader.ReadBytes(0)
		testbed.Must(p.t, err)
		var m message
		testbed.Must(p.t, json.Unmarshal(text[:len(text)-1], &m))
		switch {
		case m.Method == "Network.requestWillBeSent":
			p.Requests = append(p.Requests, m.Params.Request.URL)
		case m.Method == "Runtime.exceptionThrown":
			p.Errors = append(p.Errors, string(m.Params.ExceptionDetails))
		case m.Method == "Log.entryAdded" && m.Params.Entry.Level == "error":
			p.Errors = append(p.Errors, m.Params.Entry.Text)
		case m.ID != p.sent:
		case m.Error != nil:
			p.t.Fatalf("%s: %s", method, m.Error)
		default:
			if result != nil {
				testbed.Must(p.t, json.Unmarshal(m.Result, result))
			}
			return
		}
	}
}
