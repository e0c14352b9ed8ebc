package pass

import "strings"

// maxMessage keeps the stored status and the events small.
const maxMessage = 600

// Clip makes a message one line of bounded length.
func Clip(message string) string {
	message = strings.ReplaceAll(message, "\n", "; ")
	if len(message) <= maxMessage {
		return message
	}
	return strings.ToValidUTF8(message[:maxMessage], "") + "…"
}
