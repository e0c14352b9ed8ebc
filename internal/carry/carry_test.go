package carry

import (
	"strings"
	"testing"
)

func TestUnknownFieldsOutliveAChange(t *testing.T) {
	for name, c := range map[string]struct{ stored, before, after, want string }{
		"nothing unknown": {`{"b":1,"a":1}`, `{"b":1,"a":1}`, `{"b":2,"a":1}`, `{"b":2,"a":1}`},
		"at the top, exactly": {
			`{"a":1,"x":["<",9007199254740993]}`, `{"a":1}`, `{"a":2}`, `{"a":2,"x":["<",9007199254740993]}`,
		},
		"in an object": {`{"p":{"a":1,"x":1}}`, `{"p":{"a":1}}`, `{"p":{"a":2}}`, `{"p":{"a":2,"x":1}}`},
		"in an array that stays": {
			`{"a":1,"l":[{"x":1}]}`, `{"a":1,"l":[{}]}`, `{"a":2,"l":[{}]}`, `{"a":2,"l":[{"x":1}]}`,
		},
		"in an element that stays": {
			`[{"a":1,"x":1},{"a":2,"x":2}]`, `[{"a":1},{"a":2}]`, `[{"a":2},{"a":3}]`, `[{"a":2,"x":2},{"a":3}]`,
		},
		"in an array that is replaced": {`{"l":[{"x":1}]}`, `{"l":[{}]}`, `{"l":[]}`, `{"l":[]}`},
		"in an object that is removed": {`{"p":{"a":1,"x":1}}`, `{"p":{"a":1}}`, `{}`, `{}`},
		"a known field at its zero":    {`{"on":false}`, `{}`, `{"on":true}`, `{"on":true}`},
		"a damaged document":           {`{"a`, `{}`, `{"a":1}`, `{"a":1}`},
	} {
		got := strings.TrimSpace(string(Unknown([]byte(c.stored), []byte(c.before), []byte(c.after))))
		if got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}
