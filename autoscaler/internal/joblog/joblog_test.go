package joblog

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"k8s.io/utils/clock"

	"github.com/podscale/podscale/provider"
)

// kubelet serves a log as the kubelet does. It keeps a long line in parts, filters each part by its own time, and puts
// a time only before the first.
type kubelet struct {
	Source
	parts  []part
	random *rand.Rand
	// cutsLeft is how many streams are still to break.
	cutsLeft int
	stored   []byte
}

type part struct {
	at   time.Time
	text string
}

var errCut = provider.Errorf(provider.ErrUnavailable, "cut")

func (k *kubelet) DriverLog(_ context.Context, r provider.DriverLogRequest, out io.Writer) error {
	var stream []byte
	for i, p := range k.parts {
		if p.at.Before(r.Since) {
			continue
		}
		if i == 0 || strings.HasSuffix(k.parts[i-1].text, "\n") {
			stream = fmt.Append(stream, p.at.Format(time.RFC3339Nano), " ")
		}
		stream = append(stream, p.text...)
	}
	var result error
	if k.cutsLeft > 0 {
		k.cutsLeft--
		stream, result = stream[:k.random.IntN(len(stream)+1)], errCut
	}
	for len(stream) > 0 {
		size := 1 + k.random.IntN(min(len(stream), 1+len(stream)/5))
		if _, err := out.Write(stream[:size]); err != nil {
			return err
		}
		stream = stream[size:]
	}
	return result
}

func (k *kubelet) ReadJobLog(context.Context, provider.JobRef, int) ([]byte, error) {
	return k.stored, nil
}

func (k *kubelet) WriteJobLog(_ context.Context, _ provider.JobRef, _ int, log []byte) error {
	k.stored = log
	return nil
}

func newKubelet(random *rand.Rand, count int, text func(int) string) (_ *kubelet, whole string) {
	k := &kubelet{random: random}
	at := time.Unix(1e9, 0)
	var all strings.Builder
	for i := range count {
		at = at.Add([]time.Duration{0, 0, 1, 300 * time.Millisecond, 2 * time.Second}[random.IntN(5)])
		k.parts = append(k.parts, part{at, text(i)})
		all.WriteString(k.parts[i].text)
	}
	return k, all.String()
}

func keep(t *testing.T, k *kubelet) *Tail {
	keeper, err := NewKeeper(t.Context(), k, clock.RealClock{}, provider.DriverRef{})
	if err := errors.Join(err, keeper.Finish(t.Context(), false), keeper.Save(t.Context())); err != nil {
		t.Fatal(err)
	}
	return decode(k.stored)
}

func copyTo(t *testing.T, k *kubelet, from Position, out *bytes.Buffer) (Position, error) {
	return Live{Runner: k, Clock: clock.RealClock{}}.Copy(t.Context(), from, func(piece []byte, _ Position) error {
		out.Write(piece)
		return nil
	})
}

func TestCutStreamsAndTheStoredEndAddUpToTheLog(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		k, whole := newKubelet(random, 1+random.IntN(30), func(i int) string {
			texts := []string{"\n", fmt.Sprint(i, " words\n"), fmt.Sprint(i, " and "), strings.Repeat("#", 80)}
			return texts[random.IntN(len(texts))]
		})
		tail := keep(t, k)
		var out bytes.Buffer
		var position Position
		var err error
		for k.cutsLeft = random.IntN(5); k.cutsLeft > 0; {
			position, err = copyTo(t, k, position, &out)
			if !errors.Is(err, errCut) {
				t.Fatalf("%v: %v", k.parts, err)
			}
		}
		if random.IntN(2) == 0 {
			_, err = copyTo(t, k, position, &out)
		} else {
			_, err = tail.Replay(position, &out, func() { t.Error("a gap is reported") })
		}
		if err != nil || out.String() != whole {
			t.Fatalf("%v gave %q, %v", k.parts, out.String(), err)
		}
	}
}

func TestTheStoredEndFitsAndSaysThatItsBeginningIsMissing(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	k, whole := newKubelet(random, 3000, func(int) string {
		noise := make([]byte, 1000)
		for i := range noise {
			noise[i] = byte(11 + random.IntN(245))
		}
		return string(noise) + "\n"
	})
	var out bytes.Buffer
	gaps := 0
	end, err := keep(t, k).Replay(Position{}, &out, func() { gaps++ })
	isEnd := strings.HasSuffix(whole, "\n"+out.String())
	if err != nil || gaps != 1 || !isEnd || out.Len() < 512<<10 || len(k.stored) > provider.MaxJobLog {
		t.Errorf("%d bytes hold %d, with %d gaps; they are the last lines: %t; %v",
			len(k.stored), out.Len(), gaps, isEnd, err)
	}
	if _, err := decode(k.stored).Replay(end, &out, func() { gaps++ }); err != nil || gaps != 1 {
		t.Errorf("a reader at the end is told of a gap; %v", err)
	}
}

func TestLinesThatWereRotatedAwayAreAGap(t *testing.T) {
	second := func(n int64) time.Time { return time.Unix(1e9+n, 0) }
	k := &kubelet{random: rand.New(rand.NewPCG(1, 2)), parts: []part{{second(0), "one\n"}}}
	position := keep(t, k).End
	k.parts = []part{{second(2), "three\n"}}
	var out bytes.Buffer
	if _, err := copyTo(t, k, position, &out); !errors.Is(err, ErrGap) || out.Len() > 0 {
		t.Errorf("got %q and %v", out.String(), err)
	}
	_, err := keep(t, k).Replay(Position{}, &out, func() { out.WriteString("GAP\n") })
	if err != nil || out.String() != "one\nGAP\nthree\n" {
		t.Errorf("got %q and %v", out.String(), err)
	}
}
