package evidence

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/podscale/podscale/provider"
)

const (
	// oldestCause is how long before the end of a process an error may have been logged and still count as its cause.
	oldestCause = 5 * time.Minute
	// longestGap is the longest pause between two errors that belong to the same failure.
	longestGap = time.Minute
	// stepLines is how far before the end of a failed command its error is looked for.
	stepLines = 15
)

// stepFailed matches what a node's start script prints when one of the user's commands has failed.
var stepFailed = regexp.MustCompile(`^podscale: \w+ command \d+ failed with code \d+$`)

// findCause returns the error in a log that most likely ended its process, or "" if the log has none.
// ended is when the process ended, or zero if that is not known.
//
// The last line seldom is that error: what follows from a crash is logged after it, and Ray's buffered greeting
// arrives only when it exits. The first error seldom is either, since a process outlives most of its errors.
func findCause(lines []provider.OutputLine, ended time.Time) string {
	found := findErrors(lines)
	for _, line := range slices.Backward(lines) {
		if stepFailed.MatchString(line.Text) {
			return causeOfStep(lines, found, line.Text)
		}
	}
	if ended.IsZero() && len(lines) > 0 {
		ended = lines[len(lines)-1].At
	}
	found = slices.DeleteFunc(found, func(f finding) bool { return !f.at.IsZero() && ended.Sub(f.at) > oldestCause })
	return describe(lastFailure(found))
}

// causeOfStep takes the last error, because the log begins with the output of the commands that succeeded.
// It also looks past the line about the failure, since a log can have standard output later than standard error.
func causeOfStep(output []provider.OutputLine, found []finding, failure string) string {
	failure = strings.TrimPrefix(failure, "podscale: ")
	for _, f := range slices.Backward(found) {
		if f.severity != consequence && f.line >= len(output)-stepLines {
			return failure + ": " + f.text
		}
	}
	for _, line := range slices.Backward(output) {
		text := strings.TrimSpace(line.Text)
		// An interactive shell prints one of these words when a command exits it.
		isFarewell := text == "logout" || text == "exit"
		if text != "" && !isFarewell && !stepFailed.MatchString(text) {
			return failure + ": " + text
		}
	}
	return failure
}

// lastFailure returns the last run of errors with no long pause in it. Consequences count only as a last resort.
func lastFailure(found []finding) []finding {
	causes := slices.DeleteFunc(slices.Clone(found), func(f finding) bool { return f.severity == consequence })
	if len(causes) > 0 {
		found = causes
	}
	for i := len(found) - 1; i > 0; i-- {
		if found[i].at.Sub(found[i-1].at) > longestGap {
			return found[i:]
		}
	}
	return found
}

// describe puts one failure in a line: its first error of the highest severity, since later ones follow from that.
func describe(failure []finding) string {
	if len(failure) == 0 {
		return ""
	}
	worst := 0
	for i, f := range failure {
		// A process goes on after nothing that is really fatal, so of several such errors it is the last that ended it.
		if f.severity > failure[worst].severity || f.severity == fatal && failure[worst].severity == fatal {
			worst = i
		}
	}
	switch cause := failure[worst]; {
	case cause.severity == caught && worst > 0:
		// The record before an exception says what was being done.
		return strings.TrimRight(failure[worst-1].text, ":. ") + ": " + cause.text
	case cause.severity == consequence && len(failure) > 1 && strings.HasSuffix(cause.text, ":"):
		// Ray lists the processes that have died under a heading.
		return cause.text + " " + failure[1].text + explainExit(failure[1].text)
	default:
		return cause.text
	}
}

// explainExit adds the usual cause of a Ray process's exit, for one that writes its error only to a file in the pod.
func explainExit(process string) string {
	if process == "ray_client_server [exit code=1]" {
		return "; it gives up if the dashboard takes over 30 seconds to start, as on a head with too little CPU"
	}
	return ""
}
