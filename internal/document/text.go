package document

import (
	"bytes"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
)

// Normalize turns a file, as editors and shells on any system save it, into UTF-8 with plain line ends.
func Normalize(raw []byte) ([]byte, []Problem) {
	text := raw
	if wide := wideEncoding(raw); wide != nil {
		text, _ = wide.NewDecoder().Bytes(raw) // what is malformed becomes U+FFFD, which is refused below
	}
	legacy := !utf8.Valid(text)
	if legacy {
		text, _ = charmap.Windows1252.NewDecoder().Bytes(text)
	}
	text = bytes.TrimRight(bytes.TrimLeft(text, "\ufeff"), "\x00\x1a")
	text = bytes.ReplaceAll(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))
	number := 0
	for line := range bytes.Lines(text) {
		number++
		content, _, _ := bytes.Cut(append([]byte(" "), line...), []byte(" #"))
		var complaint string
		switch indent := content[:len(content)-len(bytes.TrimLeft(content, " \t-\u00a0"))]; {
		case bytes.ContainsFunc(line, func(r rune) bool { return r < ' ' && r != '\t' && r != '\n' }):
			complaint = "has a control character; is this a text file?"
		case number == 1 && bytes.HasPrefix(line, []byte("```")):
			complaint = "begins with a Markdown fence; remove this line and the last"
		case bytes.ContainsRune(content, utf8.RuneError):
			complaint = "has a character that was damaged when the file was saved; type it again, and save the file as UTF-8"
		case legacy && utf8.RuneCount(content) != len(content):
			complaint = "is not UTF-8, so what this line says is not certain; save the file as UTF-8"
		case bytes.ContainsRune(indent, '\u00a0'), bytes.Contains(content, []byte(":\u00a0")):
			complaint = "has a no-break space, as in text copied from a web page; use plain spaces"
		default:
			continue
		}
		return nil, []Problem{{Line: number, Message: complaint}}
	}
	return text, nil
}

// wideEncoding needs no byte-order mark: a YAML file begins with an ASCII character.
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
