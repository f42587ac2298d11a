package web

import (
	"cmp"
	"strings"

	"github.com/medama-io/go-useragent"
	"github.com/medama-io/go-useragent/agents"
)

// Agent is what a User-Agent header says of its sender. A part that the header does not tell is empty.
type Agent struct {
	Browser string
	OS      string
	Device  string // one of the devices below; a bot has none
	Bot     bool
}

// The devices. A games console counts as a TV.
const (
	desktop = "desktop"
	mobile  = "mobile"
	tablet  = "tablet"
	tv      = "tv"
)

// maxAgentBytes is how much of a header is read. Real headers stay far below it.
const maxAgentBytes = 1024

// trimAgent returns the part of a User-Agent header that counts. It returns "" for a header that is blank, or is the
// dash by which access logs mark a missing one.
func trimAgent(header string) string {
	header = strings.TrimSpace(header)
	if header == "-" {
		return ""
	}
	return header[:min(len(header), maxAgentBytes)]
}

// parseAgent reads a trimmed header.
func parseAgent(header string) Agent {
	clues := findClues(header)
	agent := Agent{Browser: clues.engine.name, OS: clues.os.name}
	if clues.browser.name != "" && agent != (Agent{}) {
		agent.Browser = clues.browser.name
	} else if mayBeBrowser(clues) && !isPlainBrowser(agent) {
		parsed := useragent.NewParser().Parse(header)
		agent.Browser = cmp.Or(string(parsed.Browser()), agent.Browser)
		agent.OS = cmp.Or(agent.OS, string(parsed.OS()))
	}

	agent.Device = deviceOf(agent.OS, clues)
	agent.Bot = isBot(agent, clues)
	if agent.Bot {
		agent.Device = ""
	}
	return agent
}

// mayBeBrowser reports false for a bot, and for an app's own header, in which the library would see Android's browser.
func mayBeBrowser(clues agentClues) bool {
	return !clues.has(botWord) && (clues.has(mozillaWord) || clues.engine.name != "")
}

// isPlainBrowser reports whether a header's words alone settle its browser and system, as they do for most visitors.
// The library knows browsers by the shapes of whole headers, which tells the rarer ones apart, but takes three times as
// long.
func isPlainBrowser(agent Agent) bool {
	switch agents.Browser(agent.Browser) {
	case agents.BrowserChrome, agents.BrowserFirefox:
		return agent.OS != ""
	case agents.BrowserSafari:
		return agent.OS == string(agents.OSIOS) || agent.OS == string(agents.OSMacOS)
	}
	return false
}

// deviceOf leaves out the library's verdict, which takes most Android tablets and TVs for phones.
func deviceOf(os string, clues agentClues) string {
	isAndroid := os == string(agents.OSAndroid)
	switch {
	case clues.device.name != "":
		return clues.device.name
	case isAndroid && clues.has(tabletWord):
		return tablet
	case os == string(agents.OSMacOS) && clues.has(mobileWord):
		return tablet // an app on an iPad poses as a Mac, but still says "Mobile"
	case clues.has(mobileWord), os == string(agents.OSIOS):
		return mobile
	case isAndroid && clues.has(mozillaWord):
		return tablet // on a phone, a browser says "Mobile"
	case isAndroid:
		return mobile // an app's own header does not tell
	case os != "":
		return desktop
	}
	return ""
}

// isBot leaves out the library's verdict, which takes the people in Instagram's and Pinterest's apps for bots.
func isBot(agent Agent, clues agentClues) bool {
	switch {
	case clues.has(botWord):
		return true
	case clues.has(compatibleWord):
		return !clues.has(oldBrowserWord) && agent.Device != tv
	}
	isApp := agent.Device != "" && agent.Device != desktop
	return clues.has(toolWord) && agent.Browser == "" && !isApp
}
