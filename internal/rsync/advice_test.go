package rsync

import (
	"strings"
	"testing"
)

func projectListing() []Listing {
	listing := Listing{Folders: []string{"/home/me/project", "project"}}
	for _, name := range []string{"id_rsa", "a.pem", "keys/", "keys/b.pem", "{x,y}", "my notes", "project.txt"} {
		entry := Entry{}
		entry.Name, entry.IsFolder = strings.CutSuffix(name, "/")
		listing.Entries = append(listing.Entries, entry)
	}
	listing.Entries = append(listing.Entries, Entry{Name: "gone", Excluded: true})
	return []Listing{listing}
}

func TestAPatternThatLooksLikeAMistakeIsCorrected(t *testing.T) {
	for item, want := range map[string]string{
		"./id_rsa":                `"/id_rsa"`,
		"- ./absent/":             `"- /absent/"`,
		"keys/./b.pem":            `"keys/b.pem"`,
		"keys//b.pem":             `"keys/b.pem"`,
		"*.{pem,log}":             `"*.pem", "*.log"`,
		"./{a,b}.{c,d}":           `"/a.c", "/a.d", "/b.c", "/b.d"`,
		"*.@(pem|log)":            `"*.pem", "*.log"`,
		"*.pem, *.log":            `"*.pem", "*.log"`,
		"*.key *.log":             `"*.key", "*.log"`,
		"id_rsa other":            `"id_rsa", "other"`,
		"id_rsa ":                 `"id_rsa"`,
		"'*.pem'":                 `"*.pem"`,
		"--exclude=id_rsa":        `"id_rsa"`,
		`.*\.pem$`:                `"*.pem"`,
		"^id_rsa$":                `"/id_rsa"`,
		`keys\b.pem`:              `"keys/b.pem"`,
		`.\id_rsa`:                `"/id_rsa"`,
		"project/id_rsa":          `"/id_rsa"`,
		"./project/keys/":         `"/keys/"`,
		"/home/me/project/id_rsa": `"/id_rsa"`,
		"~/.ssh/id_rsa":           `"id_rsa"`,
		`keys\*`:                  `"keys/*"`,
		"../id_rsa":               `"id_rsa"`,
		"keys/**/*.pem":           `"keys/**/*.pem", "keys/*.pem"`,
		"!a.pem":                  `"+ a.pem" before the pattern that leaves it out`,
	} {
		if got := Advise(item, projectListing()); !strings.HasSuffix(got, "; write "+want) {
			t.Errorf("%q: got %q, want it to advise %s", item, got, want)
		}
	}
}

func TestAnOrdinaryPatternGetsNoAdviceEvenIfItMatchesNothing(t *testing.T) {
	for _, item := range []string{
		"", "!", "*.pyc", "**/.git", "**/.git/**", "/build", "node_modules/", ".*", ".*.swp", "*~", "~$*", "*$py.class",
		"*.py[cod]", "[a,b]", "*,cover", `\#*`, `a\*`, `*\.bak`, "+ keep", "a/**/b", "project/absent", "project/gone",
		"Network Trash Folder", "my notes", "{x,y}", "{{name}}", "copy (1)", "._*", "..data",
	} {
		if got := Advise(item, projectListing()); got != "" {
			t.Errorf("%q: got %s", item, got)
		}
	}
}

func TestManyBracesGiveABoundedCorrection(t *testing.T) {
	got := Advise(strings.Repeat("{a,b}", 200), projectListing())
	if count := strings.Count(got, `", "`) + 1; got == "" || count > maxCorrections {
		t.Errorf("got %d patterns in %q", count, got)
	}
}
