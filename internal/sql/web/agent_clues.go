package web

import "strings"

// wordFlags holds the meanings of a word other than the names that it gives.
type wordFlags uint16

const (
	botWord        wordFlags = 1 << iota // only a bot says it
	toolWord                             // it names a tool that scripts use, and that apps on phones and TVs use too
	schemeWord                           // it may begin a URL
	compatibleWord                       // it is "compatible", which only bots and old browsers say
	oldBrowserWord                       // it names one of those browsers
	mozillaWord                          // every browser says it
	androidWord                          // a device's model follows it
	mobileWord                           // a browser on a phone says it
	tabletWord                           // it means a tablet on Android, though not on Windows
)

// rankedName is a name from one of the lists in agent_words.go. A name with a higher rank is earlier in its list.
type rankedName struct {
	name string
	rank int
}

func (n *rankedName) raise(other rankedName) {
	if other.rank > n.rank {
		*n = other
	}
}

// agentClues is what one word says, or what all the words of a header say together.
type agentClues struct {
	browser, engine, os, device rankedName
	flags                       wordFlags
}

func (c *agentClues) has(flag wordFlags) bool { return c.flags&flag != 0 }

func (c *agentClues) add(word *agentClues, isModel bool) {
	c.os.raise(word.os)
	c.device.raise(word.device)
	if isModel {
		c.flags |= word.flags & (mobileWord | tabletWord)
		return
	}
	c.browser.raise(word.browser)
	c.engine.raise(word.engine)
	c.flags |= word.flags
}

// findClues reads a header word by word.
//
// In the parentheses after "Android" stands the device's model, which its maker may have called anything, such as
// "CUBOT" or "edge". There a word can tell only the device and the system.
func findClues(header string) (clues agentClues) {
	known := knownWords()
	modelEnd := 0
	for end := 0; end < len(header); {
		var word wordKey
		var start int
		word, start, end = nextWord(header, end)
		isModel := end <= modelEnd

		said := known.find(word)
		if said == nil || isInSerial(header, start, end) {
			continue
		}
		clues.add(said, isModel)

		switch {
		case said.has(schemeWord) && strings.HasPrefix(header[end:], "://"):
			clues.flags |= botWord // a bot gives the URL at which it is described
		case said.has(androidWord) && !isModel:
			modelEnd = endOfModel(header, end)
			if strings.Contains(header[end:modelEnd], fireTVModel) {
				clues.device.raise(known.find(keyOf(tv)).device)
			}
		}
	}
	return clues
}

// fireTVModel is how the model of each of Amazon's TVs begins.
const fireTVModel = "; AFT"

// isInSerial reports whether a word stands between digits, where it is only some letters of a serial number.
func isInSerial(header string, start, end int) bool {
	return start > 0 && end < len(header) && isDigit(header[start-1]) && isDigit(header[end])
}

// endOfModel takes the index after "Android". The model ends with the parentheses, or else with the name of its build,
// after which some bots give their own names.
func endOfModel(header string, from int) int {
	end := closingParenthesis(header, from)
	_, build, _ := strings.Cut(header[from:end], "Build/")
	_, rest, _ := strings.Cut(build, ";")
	return end - len(rest)
}

// closingParenthesis returns the index at which the parentheses around an index close, or else that index itself.
func closingParenthesis(header string, from int) int {
	depth := 1
	for i := from; i < len(header); i++ {
		switch header[i] {
		case '(':
			depth++
		case ')':
			depth--
		}
		if depth == 0 {
			return i
		}
	}
	return from
}
