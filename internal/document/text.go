package document

import (
	"bytes"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
)

// Normalize converts a file in UTF-8, UTF-16, UTF-32 or Windows-1252 to UTF-8 with \n line endings and no byte-order
// mark. If a line shows signs of damage from saving or pasting, it returns no text and a problem for that line.
func Normalize(raw []byte) ([]byte, []Problem) {
	text := raw
	if wide := wideEncoding(raw); wide != nil {
		// Malformed input becomes U+FFFD, which checkLine rejects.
		text, _ = wide.NewDecoder().Bytes(raw)
	}
	legacy := !utf8.Valid(text)
	if legacy {
		text, _ = charmap.Windows1252.NewDecoder().Bytes(text)
	}
	text = bytes.TrimLeft(text, "\ufeff")
	text = bytes.TrimRight(text, "\x00\x1a") // padding, and the DOS end-of-file mark
	text = bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))
	text = bytes.ReplaceAll(text, []byte("\r"), []byte("\n"))
	number := 0
	for line := range bytes.Lines(text) {
		number++
		if message := checkLine(line, number, legacy); message != "" {
			return nil, []Problem{{Line: number, Message: message}}
		}
	}
	return text, nil
}

// checkLine returns what is wrong with a line, or "". legacy means that the file was not UTF-8, and Windows-1252 was
// a guess. Such a file may have non-ASCII characters only in comments, where a wrong guess does no harm.
func checkLine(line []byte, number int, legacy bool) string {
	content, _, _ := bytes.Cut(append([]byte(" "), line...), []byte(" #"))
	indent := content[:len(content)-len(bytes.TrimLeft(content, " \t-\u00a0"))]
	switch {
	case bytes.ContainsFunc(line, func(r rune) bool { return r < ' ' && r != '\t' && r != '\n' }):
		return "has a control character; is this a text file?"
	case number == 1 && bytes.HasPrefix(line, []byte("```")):
		return "begins with a Markdown fence; remove this line and the last"
	case bytes.ContainsRune(content, utf8.RuneError):
		return "has a character that was damaged when the file was saved; type it again, and save the file as UTF-8"
	case legacy && utf8.RuneCount(content) != len(content):
		return "is not UTF-8, so what this line says is not certain; save the file as UTF-8"
	case bytes.ContainsRune(indent, '\u00a0'), bytes.Contains(content, []byte(":\u00a0")):
		return "has a no-break space, as in text copied from a web page; use plain spaces"
	}
	return ""
}

// wideEncoding detects UTF-16 and UTF-32, and returns nil for anything else. It works without a byte-order mark too:
// a YAML file begins with an ASCII character, so the zero bytes around that character identify the encoding.
func wideEncoding(raw []byte) encoding.Encoding {
	switch start := string(raw[:min(len(raw), 4)]) + "...."; {
	case start[:4] == "\xff\xfe\x00\x00", start[0] != 0 && start[1:4] == "\x00\x00\x00":
		return utf32.UTF32(utf32.LittleEndian, utf32.UseBOM)
	case start[:2] == "\x00\x00":
		return utf32.UTF32(utf32.BigEndian, utf32.UseBOM)
	case start[:2] == "\xff\xfe", start[1] == 0:
		return unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)
	case start[:2] == "\xfe\xff", start[0] == 0:
		return unicode.UTF16(unicode.BigEndian, unicode.UseBOM)
	}
	return nil
}
