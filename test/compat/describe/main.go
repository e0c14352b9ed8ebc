// Command describe prints facts about one of podscale's public surfaces, one a line.
//
//	describe commands|json
//
// The tests in test/compat compile it against both the checkout and the last release, so it may use only what both
// have.
package main

import (
	"log"
	"os"
	"strings"
)

func main() {
	switch strings.Join(os.Args[1:], " ") {
	case "commands":
		describeCommands()
	case "json":
		describeJSON()
	default:
		log.Fatal("usage: describe commands|json")
	}
}
