package oracle

import "fmt"

// CheckLive compares the live keys of a job of sessions, by their names after the prefix, with the answer. The job
// has read all its input, and the Answer has had its results so far. Each user with sessions still to come must
// have the newest of them as an early pane, and no other key may be there.
func (a *Answer) CheckLive(live map[string]string) Tally {
	newest := map[string]expectedRow{}
	for _, due := range a.rows.due {
		for _, open := range due {
			if open.rank > newest[open.key].rank {
				newest[open.key] = open
			}
		}
	}

	var keys checklist[string, expectedRow]
	for key, open := range newest {
		keys.expect(key, open)
	}
	for key, value := range live {
		pane := readResult([]byte(key), []byte(value))
		keys.enter(key, fmt.Sprint(pane), func(want expectedRow) bool {
			return pane.Pane.Timing == "early" && pane.columns.String() == want.columns
		})
	}
	return keys.close()
}
