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

// parseAgent reads a trimmed header. The library knows the browsers by the shapes of their whole headers, so it
// loses its way in a shape that it has not seen. The words of agent_words.go correct and complete its answer.
func parseAgent(header string) Agent {
	parsed := useragent.NewParser().Parse(header)
	clues := findClues(header)

	agent := Agent{
		Browser: cmp.Or(clues.browser.name, string(parsed.Browser()), clues.engine.name),
		OS:      cmp.Or(clues.os.name, string(parsed.OS())),
	}
	agent.Device = deviceOf(agent.OS, clues, parsed.Device())
	agent.Bot = isBot(agent, clues)
	if agent.Bot {
		agent.Device = ""
	}
	return agent
}

func deviceOf(os string, clues agentClues, parsed agents.Device) string {
	if clues.device.name != "" {
		return clues.device.name
	}
	switch agents.OS(os) {
	case agents.OSAndroid:
		// On a phone, a browser says "Mobile". An app's own header says nothing either way.
		if clues.has(mozillaWord) && !clues.has(mobileWord) {
			return tablet
		}
		return mobile
	case agents.OSIOS:
		return mobile
	case agents.OSWindows, agents.OSMacOS, agents.OSChromeOS, agents.OSFreeBSD, agents.OSOpenBSD:
		return desktop
	}

	switch {
	case parsed == agents.DeviceTV:
		return tv
	case parsed == agents.DeviceTablet:
		return tablet
	case parsed == agents.DeviceMobile, clues.has(mobileWord):
		return mobile
	case os != "":
		return desktop
	}
	return ""
}

// isBot leaves out the library's verdict, which takes the people in Instagram's and Pinterest's apps for bots.
func isBot(agent Agent, clues agentClues) bool {
	runsApps := agent.Device != "" && agent.Device != desktop
	switch {
	case clues.has(botWord):
		return true
	case clues.has(toolWord):
		return !runsApps
	}
	// Only crawlers and old browsers call themselves "compatible".
	return clues.has(compatibleWord) && agent.Browser == "" && !runsApps
}
