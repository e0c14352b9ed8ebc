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
// It knows a request as "VERB PATH", where the verb is the HTTP method, WATCH, or DRYRUN. Patterns match that.
type Proxy struct {
	// Kubeconfig is the administrator's, through the proxy.
	Kubeconfig string

	upstream http.Handler
	mu       sync.Mutex
	requests []string
	faults   []*injection
	watches  map[*http.Request]context.CancelFunc
	held     chan struct{} // closed while watch events flow
}

// Fault answers a request in place of the server, which it may call as upstream.
type Fault func(w http.ResponseWriter, r *http.Request, upstream http.Handler)

type injection struct {
	pattern *regexp.Regexp
	left    int
	fault   Fault
}

// Always is the count of a fault that lasts until it is lifted.
const Always = -1

// Proxy starts a proxy that lasts as long as the test.
func (s *Sandbox) Proxy(t testing.TB) *Proxy {
	t.Helper()
	target, err := url.Parse(s.Config.Host)
	Must(t, err)
	secure, err := rest.TLSConfigFor(s.Config)
	Must(t, err)
	transport, silent := &http.Transport{TLSClientConfig: secure, MaxIdleConnsPerHost: 64}, log.New(io.Discard, "", 0)
	p := &Proxy{watches: map[*http.Request]context.CancelFunc{}, held: make(chan struct{})}
	close(p.held)
	p.upstream = &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(target) }, Transport: transport, FlushInterval: -1, ErrorLog: silent}
	server := httptest.NewUnstartedServer(p)
	server.EnableHTTP2, server.Config.ErrorLog = true, silent
	server.StartTLS()
	t.Cleanup(func() {
		p.CutWatches()
		server.CloseClientConnections()
		server.Close()
		transport.CloseIdleConnections()
	})
	p.Kubeconfig = s.EditKubeconfig(t, func(cluster *api.Cluster, _ *api.AuthInfo, _ *api.Context) {
		cluster.Server, cluster.CertificateAuthorityData = server.URL, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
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
		verb, p.watches[r], w = "WATCH", cancel, &heldWriter{ResponseWriter: w, proxy: p, done: ctx.Done()}
	}
	request := verb + " " + r.URL.Path
	p.requests = append(p.requests, request)
	var fault Fault
	if i := slices.IndexFunc(p.faults, func(f *injection) bool { return f.left != 0 && f.pattern.MatchString(request) }); i >= 0 {
		p.faults[i].left--
		fault = p.faults[i].fault
	}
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

// Inject makes the next requests that match fail in some way. It returns the function that lifts the fault.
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

// Count is the number of requests so far that match.
func (p *Proxy) Count(pattern string) int { return len(p.Requests(pattern)) }

// Requests lists the requests so far that match.
func (p *Proxy) Requests(pattern string) []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	matcher := regexp.MustCompile(pattern)
	return slices.DeleteFunc(slices.Clone(p.requests), func(request string) bool { return !matcher.MatchString(request) })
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
	_ = http.NewResponseController(w.ResponseWriter).Flush() // the watch opens; only its events are late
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
		status := apierrors.NewGenericServerResponse(code, "PUT", schema.GroupResource{}, "", message, 0, false).Status()
		status.TypeMeta, status.Message = metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}, message
		w.Header().Set("Content-Type", "application/json")
		if code == http.StatusGone && r.URL.Query().Has("watch") { // a watch hears of that as an event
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

// DropResponse lets a request land, and then breaks the connection in place of an answer.
func DropResponse(_ http.ResponseWriter, r *http.Request, upstream http.Handler) {
	upstream.ServeHTTP(httptest.NewRecorder(), r)
	panic(http.ErrAbortHandler)
}

// Pass lets a request through. Injected before a fault, it sets how many go well first.
func Pass(w http.ResponseWriter, r *http.Request, upstream http.Handler) { upstream.ServeHTTP(w, r) }
