package resume

import (
	"fmt"

	"github.com/sessionizer/sessionizer/internal/base/retry"
	"github.com/sessionizer/sessionizer/internal/config"
)

// startAfreshAdvice ends the message of every stop that a new start would mend.
const startAfreshAdvice = "To start afresh, run `sessionizer reset` or set a new SESSIONIZER_GROUP; " +
	"the service then reads from SESSIONIZER_START, and writes those results again"

// OwnGroupAdvice is for the user who meant to start a second pipeline.
const OwnGroupAdvice = "If this is another pipeline, give it a SESSIONIZER_GROUP of its own"

// Stopf returns a fatal error that ends with how to start afresh.
func Stopf(format string, args ...any) error {
	return retry.Fatal(fmt.Errorf(format+". "+startAfreshAdvice, args...))
}

// OwnOffsetsEffect says what accepting config.OwnOffsets does.
const OwnOffsetsEffect = "reading goes on from the service's own last commit, whatever else has been committed, " +
	"so that no record is lost or counts twice. A partition with no such commit is read as in a new group"

// effects says what accepting each change does.
var effects = map[config.Change]string{
	config.ChangedAggregates: "a new aggregate is NULL for the windows that are open now, " +
		"so a HAVING that needs it drops them",
	config.ChangedWindow: "an open session keeps its events, " +
		"and goes on under the new gap and rules from its last event. " +
		"The devices of a STITCH keep their users, and go on under its new arguments",
	config.ChangedOutput: "the results of the open windows go to the new topic",
	config.ChangedTopics: "an added topic is read from SESSIONIZER_START, or from where the group once stopped " +
		"reading it, and with a shuffle its events behind the group's watermark are late. " +
		"A removed topic's events stay in the open windows",
	config.AddedPartitions: "the new partitions are read from their start. " +
		"A group that has no shuffle gets none unless `sessionizer rescale` gives it one, " +
		"so a key that moves, or whose events go to several partitions, has separate results in each",
	config.OwnOffsets: OwnOffsetsEffect,
	config.ChangedOffsets: "reading goes on from the state's offset, or from the group's if that is further, " +
		"and then the records between are never read",
	config.LostRecords: "reading goes on from the nearest offset that exists",
	config.NewTopic:    "the new topic is read from its start",
}

// refuse returns the stop for a change that the user could accept.
func refuse(change config.Change, description string) error {
	return Stopf("%s. To go on with the state kept, set SESSIONIZER_ACCEPT=%s: %s", description, change, effects[change])
}
