package cli

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/sirupsen/logrus"
)

func newLog() *logrus.Logger {
	log := logrus.New()
	log.SetFormatter(textFormat{})
	return log
}

func (a *app) configureLog() error {
	switch a.logFormat {
	case "json":
		a.log.SetFormatter(&logrus.JSONFormatter{DisableHTMLEscape: true})
	case "text":
	default:
		return fmt.Errorf("--log-format must be text or json, not %q", a.logFormat)
	}
	level, err := logrus.ParseLevel(a.logLevel)
	if err != nil {
		return fmt.Errorf("--log-level must be debug, info, warning or error, not %q", a.logLevel)
	}
	a.log.SetLevel(max(level, logrus.ErrorLevel))
	return nil
}

// describeLogGap returns the log entry that stands in for lines that were dropped, whatever the log's level is.
func (a *app) describeLogGap(lines int) []byte {
	entry := logrus.NewEntry(a.log)
	entry.Time, entry.Level = time.Now(), logrus.WarnLevel
	entry.Message = fmt.Sprintf("%d lines of the log were dropped, because nothing was reading it", lines)
	text, _ := a.log.Formatter.Format(entry)
	return text
}

// textFormat is the default log format, meant for a person at a terminal. It omits the level of info entries, and the
// time of errors.
type textFormat struct{}

func (textFormat) Format(entry *logrus.Entry) ([]byte, error) {
	line := entry.Message
	if entry.Level != logrus.InfoLevel {
		line = entry.Level.String() + ": " + line
	}
	if entry.Level != logrus.ErrorLevel {
		line = entry.Time.Format("15:04:05 ") + line
	}
	for _, key := range slices.Sorted(maps.Keys(entry.Data)) {
		line += fmt.Sprintf(" %s=%q", key, fmt.Sprint(entry.Data[key]))
	}
	return []byte(line + "\n"), nil
}
