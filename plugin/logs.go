package plugin

import (
	"bytes"
	"encoding/json"

	"github.com/sirupsen/logrus"
)

// logFields maps logrus' field names to those that go-plugin expects in a plugin's log.
var logFields = logrus.FieldMap{
	logrus.FieldKeyLevel: "@level",
	logrus.FieldKeyMsg:   "@message",
	logrus.FieldKeyTime:  "@timestamp",
}

// logRelay copies a plugin's standard error to the host's log. go-plugin calls Write once for each line.
type logRelay struct{ log *logrus.Logger }

func (r logRelay) Write(line []byte) (int, error) {
	var fields logrus.Fields
	if err := json.Unmarshal(line, &fields); err != nil {
		// The line is not a log entry. It may be part of a panic, or the output of a credential helper.
		if text := bytes.TrimSpace(line); len(text) > 0 {
			r.log.WithField("from", "plugin").Warn(string(text))
		}
		return len(line), nil
	}
	name, _ := fields["@level"].(string)
	level, err := logrus.ParseLevel(name)
	if err != nil {
		level = logrus.InfoLevel
	}
	message := fields["@message"]
	for _, key := range logFields {
		delete(fields, key)
	}
	// Lower the panic and fatal levels to error: logging at the panic level would make the host panic too.
	r.log.WithFields(fields).Log(max(level, logrus.ErrorLevel), message)
	return len(line), nil
}
