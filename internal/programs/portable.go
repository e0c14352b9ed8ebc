package programs

import (
	"bytes"
	"context"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
)

// launcher starts a program with the C library that it was linked against. Go's own resolver is chosen, because the C
// library's would load further libraries from the image.
const launcher = `#!/bin/sh
lib=${0%/*}/lib
GODEBUG=netdns=go exec "$lib/loader" --library-path "$lib" "$lib/${0##*/}.bin" "$@"
`

// libraryLine matches a line in which a dynamic loader says where it finds a library.
var libraryLine = regexp.MustCompile(`(?m)^\s*([^/\s]+) => (/.*) \(0x`)

// portable returns the files with which a Linux program runs in any image. `go install` links against the machine's C
// library if it finds a C compiler, and an image may have an older one, or another, so that library goes along.
func portable(ctx context.Context, path string) ([]file, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	program, err := elf.NewFile(bytes.NewReader(content))
	if err != nil {
		return nil, fmt.Errorf("%s is not a Linux program: %w", path, err)
	}
	name := filepath.Base(path)
	content, loader, err := strip(program, content)
	if err != nil || loader == "" {
		return []file{{name, content}}, err
	}
	listing, err := exec.CommandContext(ctx, loader, "--list", path).Output()
	if err != nil {
		return nil, fmt.Errorf("listing the libraries of %s: %w; with CGO_ENABLED=0, Go builds it with none", path, err)
	}
	files := []file{{name, []byte(launcher)}, {"lib/" + name + ".bin", content}}
	libraries := append(libraryLine.FindAllStringSubmatch(string(listing), -1), []string{"", "loader", loader})
	for _, library := range libraries {
		content, err := os.ReadFile(library[2])
		if err != nil {
			return nil, err
		}
		files = append(files, file{"lib/" + library[1], content})
	}
	return files, nil
}

// strip returns a program without the symbols and debugging data that `go install` leaves in it, which follow all that
// is loaded. It also returns the path of the program's dynamic loader, if it has one.
func strip(program *elf.File, content []byte) (stripped []byte, loader string, err error) {
	var end uint64
	for _, segment := range program.Progs {
		end = max(end, segment.Off+segment.Filesz)
		if end > uint64(len(content)) {
			return nil, "", fmt.Errorf("the program is cut short at %d bytes", len(content))
		}
		if segment.Type == elf.PT_INTERP {
			loader = string(bytes.TrimRight(content[segment.Off:][:segment.Filesz], "\x00"))
		}
	}
	var header elf.Header64
	if _, err := binary.Decode(content, program.ByteOrder, &header); err != nil {
		return nil, "", err
	}
	header.Shoff, header.Shnum, header.Shstrndx = 0, 0, 0
	_, err = binary.Encode(content, program.ByteOrder, header)
	return content[:end], loader, err
}
