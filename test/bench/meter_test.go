package bench

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/metadata"

	"github.com/podscale/podscale/test/sandbox"
)

// stallTimeout is how long the number of pods may stay the same before a wait fails.
const stallTimeout = 45 * time.Second

// meter watches a namespace's pods, so that every contestant is timed by what the server has done.
type meter struct {
	b  *testing.B
	mu sync.Mutex
	// reached maps a number of pods to the last time at which the count changed to it.
	reached map[int]time.Time
	count   int
	stop    func()
}

func newMeter(b *testing.B, box *sandbox.Sandbox, namespace, selector string) *meter {
	client, err := metadata.NewForConfig(box.Config)
	must(b, err)
	ctx, stop := context.WithCancel(b.Context())
	m := &meter{b: b, reached: map[int]time.Time{0: time.Now()}, stop: stop}
	go m.follow(ctx, client.Resource(corev1.SchemeGroupVersion.WithResource("pods")).Namespace(namespace), selector)
	return m
}

// follow counts pods until ctx ends. It resumes the watch, because an overloaded server drops one that falls behind.
func (m *meter) follow(ctx context.Context, pods metadata.ResourceInterface, selector string) {
	options := metav1.ListOptions{LabelSelector: selector, ResourceVersion: "0"}
	for {
		stream, err := pods.Watch(ctx, options)
		if err != nil {
			return
		}
		for event := range stream.ResultChan() {
			pod, ok := event.Object.(metav1.Object)
			if !ok {
				return
			}
			options.ResourceVersion = pod.GetResourceVersion()
			switch event.Type {
			case watch.Added:
				m.add(1)
			case watch.Deleted:
				m.add(-1)
			}
		}
	}
}

func (m *meter) add(step int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.count += step
	m.reached[m.count] = time.Now()
}

func (m *meter) when(count int) (at time.Time, now int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.reached[count], m.count
}

// await waits until the number of pods changes to count at some time after since, and returns that time.
func (m *meter) await(count int, since time.Time) time.Time {
	m.b.Helper()
	for ; ; time.Sleep(20 * time.Millisecond) {
		at, now := m.when(count)
		if at.After(since) {
			return at
		}
		changed, _ := m.when(now)
		if time.Since(since) > stallTimeout && time.Since(changed) > stallTimeout {
			m.b.Fatalf("there are %d pods, and not %d", now, count)
		}
	}
}

// time returns the seconds from the start of do until it has returned and there are count pods.
func (m *meter) time(count int, do func()) float64 {
	began := time.Now()
	_, before := m.when(0)
	do()
	took := time.Since(began)
	if count != before {
		took = max(took, m.await(count, began).Sub(began))
	}
	return took.Seconds()
}

var requestCounter = regexp.MustCompile(`(?m)^apiserver_request_total\{.*,resource="(\w+)".*verb="(\w+)".*\} (\S+)$`)

// countedResources are those that a contestant may use.
var countedResources = []string{"pods", "events", "configmaps", "services", "ingresses", "rayclusters"}

// requests counts requests by "RESOURCE VERB". The counts come from the API server's metrics, because a counting proxy
// would slow the requests.
type requests map[string]int

func countRequests(b *testing.B, box *sandbox.Sandbox) requests {
	text, err := box.Client.Discovery().RESTClient().Get().AbsPath("/metrics").DoRaw(b.Context())
	must(b, err)
	counts := requests{}
	for _, match := range requestCounter.FindAllStringSubmatch(string(text), -1) {
		if slices.Contains(countedResources, match[1]) && match[2] != "WATCH" {
			n, _ := strconv.ParseFloat(match[3], 64)
			counts[match[1]+" "+match[2]] += int(n)
		}
	}
	return counts
}

// since returns the number of requests made after an earlier count. Any prefixes limit it to the keys that have one.
func (r requests) since(before requests, prefixes ...string) (n float64) {
	for key, count := range r {
		matches := func(prefix string) bool { return strings.HasPrefix(key, prefix) }
		if len(prefixes) == 0 || slices.ContainsFunc(prefixes, matches) {
			n += float64(count - before[key])
		}
	}
	return n
}

func ratio(a, b float64) string { return fmt.Sprintf("%.2f×", a/b) }

// usage adds up what some processes have used: CPU in seconds, and peak resident memory in MiB.
func usage(b *testing.B, pids ...int) (cpu, peak float64) {
	for _, pid := range pids {
		stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
		must(b, err)
		for _, field := range strings.Fields(string(stat))[13:15] {
			ticks, _ := strconv.ParseFloat(field, 64)
			cpu += ticks / 100
		}
		peak += mebibytes(b, pid, "VmHWM")
	}
	return cpu, peak
}

func profile(b *testing.B, pids map[string]int) map[string]float64 {
	cpu := map[string]float64{}
	for name, pid := range pids {
		cpu[name], _ = usage(b, pid)
	}
	return cpu
}

// residentMemory adds up the MiB that some processes hold now, with and without the pages of their program files.
func residentMemory(b *testing.B, pids ...int) (all, anonymous float64) {
	for _, pid := range pids {
		all += mebibytes(b, pid, "VmRSS")
		anonymous += mebibytes(b, pid, "RssAnon")
	}
	return all, anonymous
}

// mebibytes reads one of the sizes in a process's status.
func mebibytes(b *testing.B, pid int, field string) float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	must(b, err)
	kibibytes, _ := strconv.ParseFloat(string(regexp.MustCompile(field + `:\s*(\d+)`).FindSubmatch(status)[1]), 64)
	return kibibytes / 1024
}
