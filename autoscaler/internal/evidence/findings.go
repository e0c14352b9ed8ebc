package evidence

import (
	"regexp"
	"strings"
	"time"

	"github.com/podscale/podscale/provider"
)

// severity says how likely an error in a log is to have ended the process. A higher one is more likely.
type severity int

const (
	// consequence is what a process says about a failure that happened elsewhere or earlier.
	consequence severity = iota
	// logged is a log record with the level ERROR.
	logged
	// caught is an exception that such a record shows.
	caught
	// fatal is an exception that nothing caught, or the complaint of a shell or a command line.
	fatal
	// aborted is a check that failed in one of Ray's native processes.
	aborted
)

// finding is one error in a log.
type finding struct {
	severity severity
	text     string
	// line is the index of the line that has the text.
	line int
	at   time.Time
}

var (
	nativeAbort  = regexp.MustCompile(`\[[\d\-:,. ]+ [CF] \d+ \d+\] (?:\(\w+\) )?(?:\S+:\d+: +)?(\S.*)`)
	nativeError  = regexp.MustCompile(`^\[[\d\-:,. ]+ E \d+ \d+\] (?:\(\w+\) )?(?:\S+:\d+: +)?(\S.*)`)
	pythonRecord = regexp.MustCompile(`^[\d\-:,. ]+\s(?:- \S+ - (?:ERROR|CRITICAL) -|` + // Dask's format
		`(?:ERROR|ERR|CRITICAL|PANIC) \S+ --)(?: +(.*)|$)`) // Ray's format
	plainRecord = regexp.MustCompile(`^(?:ERROR|CRITICAL|FATAL)\b.*`)
	exception   = regexp.MustCompile(`^[\w.]*(?:Error|Exception)(?:: .*|$)`)
	// anyException is tried only at the end of a traceback, since it matches much else.
	anyException = regexp.MustCompile(`^(?:\w+\.)*[A-Z]\w*[a-z]\w*(?:: .*|$)`)
	complaint    = regexp.MustCompile(`^(?:error|fatal|panic|E): |^(?:Segmentation fault|Illegal instruction|Killed)|` +
		`^[\w./-]+: .*(?:not found|No such file|Permission denied|cannot |exec format error|syntax error)`)

	harmless = regexp.MustCompile(`pip's dependency resolver|Error should be written to|metrics exporter agent|` +
		`Couldn't read dashboard\.log|(?i:^warning|^\w+warning:)`)
	aftermath = regexp.MustCompile(`Some Ray subprocesses exited|Remaining processes will be killed|` +
		`^\w+ \[exit code=|^podscale: Ray is not running|The current node timed out during startup|` +
		`Failed to connect to GCS|Timed out (?:while )?waiting for (?:GCS|file)|GCS is not reachable|` +
		`^RuntimeError: (?:\w+ failed to start\.$|Event loop is closed|cannot schedule new futures)|` +
		`CancelledError|CommClosedError|StreamClosedError|BrokenPipeError|Task was destroyed but it is pending|` +
		`Failed to communicate with scheduler|^\*\*\* SIG|^PC: @|^@ +0x`)
)

// findErrors returns the errors in a log, in order.
func findErrors(lines []provider.OutputLine) []finding {
	var s scanner
	for i, line := range lines {
		s.read(finding{text: strings.TrimRight(line.Text, " \t"), line: i, at: line.At})
	}
	return s.found
}

// scanner follows Python's tracebacks through a log. It allows for lines from another stream in the middle of one.
type scanner struct {
	found []finding
	// afterRecord says that the last line that was not blank was an error record.
	afterRecord bool
	inTraceback bool
	// shown says that an error record began the present traceback, or the chain that it belongs to.
	shown bool
	// link says how the present traceback is chained to the one before.
	link link
}

type link int

const (
	unchained link = iota
	// raisedFrom is an exception that wraps the one before, which therefore says more.
	raisedFrom
	// raisedDuring is an exception from the handler of the one before, which was therefore expected.
	raisedDuring
)

func (s *scanner) read(f finding) {
	if f.text == "" {
		return
	}
	afterRecord := s.afterRecord
	s.afterRecord = false
	switch {
	case strings.HasPrefix(f.text, "Traceback (most recent call last)"):
		s.inTraceback = true
		if s.link == unchained {
			s.shown = afterRecord
		}
	case strings.HasPrefix(f.text, "The above exception was the direct cause"):
		s.link = raisedFrom
	case strings.HasPrefix(f.text, "During handling of the above exception"):
		s.link = raisedDuring
	case exception.MatchString(f.text), s.inTraceback && anyException.MatchString(f.text):
		s.readException(f)
	case complaint.MatchString(f.text):
		s.add(f, fatal)
	case plainRecord.MatchString(f.text):
		s.afterRecord = true
		s.add(f, logged)
	default:
		s.readRecord(f)
	}
}

func (s *scanner) readRecord(f finding) {
	for _, format := range []*regexp.Regexp{nativeAbort, nativeError, pythonRecord} {
		match := format.FindStringSubmatch(f.text)
		if match == nil {
			continue
		}
		s.afterRecord = true
		f.text = strings.TrimSpace(match[1])
		if format == nativeAbort {
			s.add(f, aborted)
		} else {
			s.add(f, logged)
		}
		return
	}
}

// readException keeps one finding for a whole chain of exceptions.
func (s *scanner) readException(f finding) {
	level := fatal
	if s.inTraceback && s.shown {
		level = caught
	}
	link := s.link
	s.link = unchained
	s.inTraceback = false
	if last := len(s.found) - 1; link != unchained && last >= 0 {
		// An exception without a message, such as a bare TimeoutError, says less than the one that wraps it.
		earlierSaysMore := link == raisedFrom && strings.Contains(s.found[last].text, ": ")
		if s.found[last].severity != consequence && (earlierSaysMore || aftermath.MatchString(f.text)) {
			s.found[last].line = f.line
			return
		}
		s.found = s.found[:last]
	}
	s.add(f, level)
}

func (s *scanner) add(f finding, level severity) {
	if f.text == "" || harmless.MatchString(f.text) {
		return
	}
	f.severity = level
	if aftermath.MatchString(f.text) {
		f.severity = consequence
	}
	s.found = append(s.found, f)
}
