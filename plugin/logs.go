package plugin

import (
	"bytes"
	"encoding/json"

	"github.com/sirupsen/logrus"
)

// logFields are the names that go-plugin expects in a plugin's log.
var logFields = logrus.FieldMap{logrus.FieldKeyLevel: "@level", logrus.FieldKeyMsg: "@message", logrus.FieldKeyTime: "@timestamp"}

// logRelay passes a plugin's standard error, which go-plugin writes a line at a time, to the host's log.
type logRelay struct{ log *logrus.Logger }

func (r logRelay) Write(line []byte) (int, error) {
	var fields logrus.Fields
	if json.Unmarshal(line, &fields) != nil {
		if text := bytes.TrimSpace(line); len(text) > 0 { // a panic, or a credential helper's words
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
	r.log.WithFields(fields).Log(max(level, logrus.ErrorLevel), message) // a plugin's panic is not the host's
	return len(line), nil
}
