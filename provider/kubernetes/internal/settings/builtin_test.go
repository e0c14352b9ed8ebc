package settings

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/client-go/kubernetes/scheme"
)

var update = flag.Bool("update", false, "rewrite builtin.txt from client-go's scheme")

func TestTheTableOfBuiltinKindsIsThatOfClientGo(t *testing.T) {
	groups := map[string][]string{}
	for known := range scheme.Scheme.AllKnownTypes() {
		groups[known.Group] = append(groups[known.Group], known.Kind)
	}
	var want strings.Builder
	for _, group := range slices.Sorted(maps.Keys(groups)) {
		slices.Sort(groups[group])
		groups[group] = slices.Compact(groups[group])
		fmt.Fprintf(&want, "%s: %s\n", group, strings.Join(groups[group], " "))
	}
	if *update {
		if err := os.WriteFile("builtin.txt", []byte(want.String()), 0o644); err != nil {
			t.Fatal(err)
		}
		return
	}
	if diff := cmp.Diff(groups, builtinKinds()); diff != "" {
		t.Errorf("builtin.txt is out of date; run this test with -update (-want +got):\n%s", diff)
	}
}
