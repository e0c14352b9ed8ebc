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

const patience = 45 * time.Second

// meter watches a namespace's pods, so that every contestant is timed by what the server has done.
type meter struct {
	b  *testing.B
	mu sync.Mutex
	// reached has the latest time at which there came to be that many pods.
	reached map[int]time.Time
	count   int
	stop    func()
}

func newMeter(b *testing.B, box *sandbox.Sandbox, namespace, selector string) *meter {
	client, err := metadata.NewForConfig(box.Config)
	must(b, err)
	ctx, stop := context.WithCancel(b.Context())
	m := &meter{b: b, reached: map[int]time.Time{0: time.Now()}, stop: stop}
	go func() {
		// The server drops a watcher that falls behind, which happens when it has no core to spare.
		for options := (metav1.ListOptions{LabelSelector: selector, ResourceVersion: "0"}); ; {
			stream, err := client.Resource(corev1.SchemeGroupVersion.WithResource("pods")).Namespace(namespace).Watch(ctx, options)
			if err != nil {
				return
			}
			for event := range stream.ResultChan() {
				pod, ok := event.Object.(metav1.Object)
				if !ok {
					return
				}
				options.ResourceVersion = pod.GetResourceVersion()
				m.add(map[watch.EventType]int{watch.Added: 1, watch.Deleted: -1}[event.Type])
			}
		}
	}()
	return m
}

func (m *meter) add(step int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.count += step; step != 0 {
		m.reached[m.count] = time.Now()
	}
}

func (m *meter) when(count int) (at time.Time, now int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.reached[count], m.count
}

// await returns when there came to be a number of pods, which must be after since.
func (m *meter) await(count int, since time.Time) time.Time {
	m.b.Helper()
	for ; ; time.Sleep(20 * time.Millisecond) {
		at, now := m.when(count)
		if at.After(since) {
			return at
		} else if changed, _ := m.when(now); time.Since(since) > patience && time.Since(changed) > patience {
			m.b.Fatalf("there are %d pods, and not %d", now, count)
		}
	}
}

// time runs from the start of do until both it has returned and there is a number of pods.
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

// requests is the server's own count of the requests that a contestant may make, by "RESOURCE VERB". A proxy would slow them.
type requests map[string]int

func countRequests(b *testing.B, box *sandbox.Sandbox) requests {
	text, err := box.Client.Discovery().RESTClient().Get().AbsPath("/metrics").DoRaw(b.Context())
	must(b, err)
	counts := requests{}
	for _, match := range requestCounter.FindAllStringSubmatch(string(text), -1) {
		if slices.Contains([]string{"pods", "events", "configmaps", "services", "ingresses", "rayclusters"}, match[1]) && match[2] != "WATCH" {
			n, _ := strconv.ParseFloat(match[3], 64)
			counts[match[1]+" "+match[2]] += int(n)
		}
	}
	return counts
}

// since counts those that start with any of some prefixes, or all.
func (r requests) since(before requests, prefixes ...string) (n float64) {
	for key, count := range r {
		if len(prefixes) == 0 || slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) }) {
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
		status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
		must(b, err)
		kibibytes, _ := strconv.ParseFloat(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]), 64)
		peak += kibibytes / 1024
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
