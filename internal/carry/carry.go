// Package carry keeps the fields of a stored JSON document that this podscale does not know, such as a later one's.
package carry

import (
	"bytes"
	"encoding/json"
	"slices"
)

// Unknown returns after, with the fields of stored that are missing from before. before is stored as this podscale
// decodes and encodes it, and after is before with a change. An element of an array keeps them if it has not changed.
func Unknown(stored, before, after []byte) []byte {
	if bytes.Equal(stored, before) {
		return after
	}
	if bytes.Equal(before, after) {
		return stored
	}
	if all, known, changed := parse[array](stored), parse[array](before), parse[array](after); changed != nil {
		for i, element := range changed {
			j := slices.IndexFunc(known, func(other json.RawMessage) bool { return bytes.Equal(other, element) })
			if j >= 0 && len(all) == len(known) {
				changed[i] = all[j]
			}
		}
		return encode(changed)
	}
	all, known, changed := parse[object](stored), parse[object](before), parse[object](after)
	if all == nil || known == nil || changed == nil {
		return after
	}
	for key, value := range all {
		switch {
		case known[key] == nil && changed[key] == nil:
			changed[key] = value
		case known[key] != nil && changed[key] != nil:
			changed[key] = Unknown(value, known[key], changed[key])
		}
	}
	return encode(changed)
}

type (
	object = map[string]json.RawMessage
	array  = []json.RawMessage
)

// parse returns nil for a document of another kind.
func parse[T object | array](document []byte) (value T) {
	_ = json.Unmarshal(document, &value)
	return value
}

func encode(value any) []byte {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // Each part has just been parsed.
	return text.Bytes()
}
