package evidence

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/podscale/podscale/autoscaler/internal/pass/passtest"
	"github.com/podscale/podscale/autoscaler/internal/plan"
	"github.com/podscale/podscale/provider"
)

func nodesOf(entries []Entry) (ids []string) {
	for _, entry := range entries {
		ids = append(ids, entry.Node)
	}
	return ids
}

func TestTheLastLossesOfEachTypeAreKeptAndASliceIsOne(t *testing.T) {
	entries := []Entry{{Node: "head", Type: "head"}}
	want := []string{"head"}
	for i := range 8 {
		entries = merge(entries, []Entry{{Node: fmt.Sprint("host", i), Type: "tpu", Slice: "s"}})
		entries = merge(entries, []Entry{{Node: fmt.Sprint("w", i), Type: "w"}})
		want = append(want, fmt.Sprint("host", i))
		if i >= 8-keptLosses {
			want = append(want, fmt.Sprint("w", i))
		}
	}
	passtest.Equal(t, "the nodes", nodesOf(entries), want)
}

func TestASecondLookAtANodeLosesNothing(t *testing.T) {
	first := Entry{Node: "n", Code: "deleted", Log: "all of it\n"}
	late := Entry{Node: "n", Code: "crash", ExitCode: new(3), NoLog: "gone"}
	passtest.Equal(t, "a better reason", update(first, late),
		Entry{Node: "n", Code: "crash", ExitCode: new(3), Log: "all of it\n"})
	tooLate := Entry{Node: "n", Code: "deleted", Log: first.Log, NoLog: "gone"}
	passtest.Equal(t, "a late look that finds the same lines", update(first, tooLate), first)
	passtest.Equal(t, "a look at its slice", update(first, Entry{Node: "n", Code: string(plan.BrokenSlice)}).Code,
		"deleted")
}

func TestTheStoredEvidenceFitsWhateverWasLost(t *testing.T) {
	log := strings.Repeat("<\">\n", maxLog/4-2) + "the end\n" // JSON needs several bytes for each of these.
	for _, hosts := range []int{1, 60, 1500} {
		entries := []Entry{{Node: "head", Role: provider.Head, Log: log}, {Node: "failed", Log: log}}
		for i := range hosts {
			entries = append(entries, Entry{Node: fmt.Sprint(i), Code: string(plan.BrokenSlice), Log: log[maxLog/2:]})
		}
		data := encode(entries)
		kept := decode(data)
		if len(data) > provider.MaxEvidence || hosts <= 60 && len(kept) != len(entries) {
			t.Errorf("%d hosts: %d bytes hold %d entries", hosts, len(data), len(kept))
		}
		for _, id := range []string{"head", "failed"} {
			i := slices.Index(nodesOf(kept), id)
			if i < 0 || !strings.HasSuffix(kept[i].Log, "the end\n") || hosts <= 60 && kept[i].Log != log {
				t.Errorf("%d hosts: the log of %s has given way", hosts, id)
			}
		}
	}
}

func TestALogBecomesPlainText(t *testing.T) {
	for text, want := range map[string]string{
		"\x1b[31mred\x1b[0m\tand ünicode\r\n": "red\tand ünicode\n",
		"\x1b]0;a title\x07\x1b[2Jtext":       "text",
		"\x1b]never ended\nthe next line":     "\nthe next line",
		"10%\r50%\r100%":                      "100%",
		"a\x00\b\u009b\u202eb\xff":            "ab?",
	} {
		passtest.Equal(t, fmt.Sprintf("%q", text), Plain(text), want)
	}
}
