package sandbox

import (
	"context"
	"encoding/json"
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"slices"
	"sync"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd/api"
)

// Proxy stands in front of the real API server, counts requests and injects faults.
//
// Patterns are regular expressions that match a request as "VERB PATH". The verb is the HTTP method, WATCH or DRYRUN.
type Proxy struct {
	// Kubeconfig is the path of an administrator's kubeconfig that points at the proxy.
	Kubeconfig string

	upstream http.Handler
	mu       sync.Mutex
	requests []string
	faults   []*injection
	watches  map[*http.Request]context.CancelFunc
	held     chan struct{} // closed while watch events flow
}

// Fault handles a request in place of the API server. It may pass the request on to upstream, which is that server.
type Fault func(w http.ResponseWriter, r *http.Request, upstream http.Handler)

type injection struct {
	pattern *regexp.Regexp
	left    int
	fault   Fault
}

// Always is the count for [Proxy.Inject] that makes a fault last until it is lifted.
const Always = -1

// Proxy starts a proxy that lasts as long as the test.
func (s *Sandbox) Proxy(t testing.TB) *Proxy {
	t.Helper()
	target, err := url.Parse(s.Config.Host)
	Must(t, err)
	secure, err := rest.TLSConfigFor(s.Config)
	Must(t, err)
	transport := &http.Transport{TLSClientConfig: secure, MaxIdleConnsPerHost: 64}
	silent := log.New(io.Discard, "", 0)
	p := &Proxy{watches: map[*http.Request]context.CancelFunc{}, held: make(chan struct{})}
	close(p.held)
	p.upstream = &httputil.ReverseProxy{
		Rewrite:       func(r *httputil.ProxyRequest) { r.SetURL(target) },
		Transport:     transport,
		FlushInterval: -1,
		ErrorLog:      silent,
	}
	server := httptest.NewUnstartedServer(p)
	server.EnableHTTP2 = true
	server.Config.ErrorLog = silent
	server.StartTLS()
	t.Cleanup(func() {
		p.CutWatches()
		server.CloseClientConnections()
		server.Close()
		transport.CloseIdleConnections()
	})
	p.Kubeconfig = s.EditKubeconfig(t, func(cluster *api.Cluster, _ *api.AuthInfo, _ *api.Context) {
		cluster.Server = server.URL
		certificate := &pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}
		cluster.CertificateAuthorityData = pem.EncodeToMemory(certificate)
	})
	return p
}

func (p *Proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	verb := r.Method
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	p.mu.Lock()
	if r.URL.Query().Has("dryRun") {
		verb = "DRYRUN"
	} else if r.URL.Query().Get("watch") == "true" {
		verb = "WATCH"
		p.watches[r] = cancel
		w = &heldWriter{ResponseWriter: w, proxy: p, done: ctx.Done()}
	}
	request := verb + " " + r.URL.Path
	p.requests = append(p.requests, request)
	fault := p.takeFault(request)
	p.mu.Unlock()
	defer func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.watches, r)
	}()
	if fault != nil {
		fault(w, r.WithContext(ctx), p.upstream)
	} else {
		p.upstream.ServeHTTP(w, r.WithContext(ctx))
	}
}

// takeFault uses up one count of the first fault that matches a request, or returns nil. The caller holds p.mu.
func (p *Proxy) takeFault(request string) Fault {
	for _, f := range p.faults {
		if f.left != 0 && f.pattern.MatchString(request) {
			f.left--
			return f.fault
		}
	}
	return nil
}

// Inject applies a fault to the next count requests that match. It returns a function that lifts the fault.
func (p *Proxy) Inject(pattern string, count int, fault Fault) (lift func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	f := &injection{pattern: regexp.MustCompile(pattern), left: count, fault: fault}
	p.faults = append(p.faults, f)
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		f.left = 0
	}
}

// Count returns the number of requests so far that match.
func (p *Proxy) Count(pattern string) int { return len(p.Requests(pattern)) }

// Requests lists the requests so far that match.
func (p *Proxy) Requests(pattern string) []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	matcher := regexp.MustCompile(pattern)
	return slices.DeleteFunc(slices.Clone(p.requests), func(request string) bool {
		return !matcher.MatchString(request)
	})
}

// CutWatches ends every watch that is open, and returns their number.
func (p *Proxy) CutWatches() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, cut := range p.watches {
		cut()
	}
	return len(p.watches)
}

// HoldWatches delays the events of every watch until release is called.
func (p *Proxy) HoldWatches() (release func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	held := make(chan struct{})
	p.held = held
	return sync.OnceFunc(func() { close(held) })
}

type heldWriter struct {
	http.ResponseWriter
	proxy *Proxy
	done  <-chan struct{}
}

func (w *heldWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w *heldWriter) Write(data []byte) (int, error) {
	_ = http.NewResponseController(w.ResponseWriter).Flush() // sends the headers, so that only the events are delayed
	w.proxy.mu.Lock()
	held := w.proxy.held
	w.proxy.mu.Unlock()
	select {
	case <-held:
		return w.ResponseWriter.Write(data)
	case <-w.done:
		return 0, context.Canceled
	}
}

// Answer refuses a request with a status code, such as 409, 410, 429 or 503, before the server sees it.
func Answer(code int, message string) Fault {
	return func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		failure := apierrors.NewGenericServerResponse(code, "PUT", schema.GroupResource{}, "", message, 0, false)
		status := failure.Status()
		status.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}
		status.Message = message
		w.Header().Set("Content-Type", "application/json")
		if code == http.StatusGone && r.URL.Query().Has("watch") { // the API server reports this to a watch as an event
			status.Reason = metav1.StatusReasonExpired
			_ = json.NewEncoder(w).Encode(map[string]any{"type": "ERROR", "object": status})
			return
		}
		if code == http.StatusTooManyRequests {
			w.Header().Set("Retry-After", "1")
		}
		w.WriteHeader(code)
		_ = json.NewEncoder(w).Encode(status)
	}
}

// DropResponse passes a request to the API server, and then breaks the connection instead of sending the response.
func DropResponse(_ http.ResponseWriter, r *http.Request, upstream http.Handler) {
	upstream.ServeHTTP(httptest.NewRecorder(), r)
	panic(http.ErrAbortHandler)
}

// Pass lets a request through. Inject it before another fault to let a number of requests succeed first.
func Pass(w http.ResponseWriter, r *http.Request, upstream http.Handler) { upstream.ServeHTTP(w, r) }

// PassAndHang passes a request to the API server, closes arrived, and never answers.
func PassAndHang(arrived chan<- struct{}) Fault {
	return func(_ http.ResponseWriter, r *http.Request, upstream http.Handler) {
		upstream.ServeHTTP(httptest.NewRecorder(), r)
		close(arrived)
		<-r.Context().Done()
	}
}
