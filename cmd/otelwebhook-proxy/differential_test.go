package main

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/otelwebhook/admission/internal/telemetrytest"
)

// rawAnswer reads the request and sends text as it is.
func rawAnswer(text string, keepOpen bool) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		conn, _, _ := w.(http.Hijacker).Hijack()
		defer conn.Close()
		_, _ = io.WriteString(conn, text)
		if keepOpen {
			_ = conn.SetDeadline(time.Now().Add(200 * time.Millisecond))
			_, _ = conn.Read(make([]byte, 1))
		}
	}
}

// behaviour is a way in which a webhook, or its caller, can act.
type behaviour struct {
	handler http.HandlerFunc
	header  http.Header
	timeout time.Duration // zero for one that is never met
	pause   time.Duration // between calls
	// maxSize leaves out the larger requests, on which the direct result is chance.
	maxSize int
}

func behaviours() map[string]behaviour {
	then := func(first func(http.ResponseWriter), next http.HandlerFunc) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) { first(w); next(w, r) }
	}
	withHeader := func(name, value string) http.HandlerFunc {
		return then(func(w http.ResponseWriter) { w.Header().Set(name, value) }, allowing)
	}
	const head = "HTTP/1.1 200 OK\r\nConnection: close\r\n"
	return map[string]behaviour{
		"allows":                   {handler: allowing},
		"allows after a pause":     {handler: allowing, pause: 1100 * time.Millisecond, maxSize: 1},
		"closes after each answer": {handler: withHeader("Connection", "close")},
		"is asked to close":        {handler: allowing, header: http.Header{"Connection": {"close"}}},
		"gets a 500 kB header":     {handler: allowing, header: http.Header{"Baggage": {strings.Repeat("a", 500_000)}}},
		"gets credentials":         {handler: allowing, header: http.Header{"Authorization": {"Bearer a"}, "X-Forwarded-For": {"a", "b"}}},
		"gets Expect":              {handler: allowing, header: http.Header{"Expect": {"100-continue"}}},
		"asks for a retry":         {handler: then(func(w http.ResponseWriter) { w.Header().Set("Retry-After", "1"); w.WriteHeader(429) }, allowing), maxSize: 1},
		"sends early hints":        {handler: then(func(w http.ResponseWriter) { w.WriteHeader(http.StatusEarlyHints) }, allowing)},
		"refuses without reading":  {handler: http.NotFound, maxSize: 200_000},
		"flushes before it reads": {handler: then(func(w http.ResponseWriter) {
			_ = http.NewResponseController(w).EnableFullDuplex()
			w.(http.Flusher).Flush()
			time.Sleep(20 * time.Millisecond)
		}, allowing)},
		"compresses": {handler: func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			w.Header().Set("Content-Encoding", "gzip")
			zip := gzip.NewWriter(w)
			defer zip.Close()
			_, _ = io.WriteString(zip, allow)
		}},
		"echoes": {handler: func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			_, _ = w.Write(body)
		}},
		"speaks HTTP/1.0":       {handler: rawAnswer("HTTP/1.0 200 OK\r\n\r\n"+allow, false)},
		"sends too much":        {handler: rawAnswer(fmt.Sprintf("%sContent-Length: %d\r\n\r\n%s and more", head, len(allow), allow), false)},
		"sends too little":      {handler: rawAnswer(head+"Content-Length: 9999\r\n\r\n"+allow, false)},
		"breaks off a chunk":    {handler: rawAnswer(head+"Transfer-Encoding: chunked\r\n\r\nfff\r\n"+allow, false)},
		"sends no HTTP":         {handler: rawAnswer(allow+"\n\n", false)},
		"closes with no answer": {handler: rawAnswer("", false)},
		"hangs": {timeout: time.Second, maxSize: 200_000, handler: func(_ http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			<-r.Context().Done()
		}},
	}
}

// witness is a webhook that notes what it sees of each call.
type witness struct {
	mu   sync.Mutex
	seen []string
}

func (x *witness) around(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		digest, header := sha256.New(), r.Header.Clone()
		header.Del("Traceparent") // The proxy's span is the parent.
		r = r.WithContext(r.Context())
		r.Body = io.NopCloser(io.TeeReader(r.Body, digest))
		x.mu.Lock()
		defer x.mu.Unlock()
		next(w, r)
		x.seen = append(x.seen, fmt.Sprintf("webhook: %s %s %s %s %d header %.4x body %.4x", r.Method, r.RequestURI, r.Host, r.TLS.ServerName,
			r.ContentLength, sha256.Sum256(fmt.Append(nil, header)), digest.Sum(nil)))
	}
}

func (x *witness) take() []string {
	x.mu.Lock()
	defer x.mu.Unlock()
	seen := x.seen
	x.seen = nil
	return seen
}

// call describes what the API server would get. All ways to get no answer are one to it.
func (b behaviour) call(t *testing.T, c *client, body []byte) string {
	timeout := map[bool]time.Duration{true: 30 * time.Second, false: b.timeout}[b.timeout == 0]
	ctx, cancel := context.WithTimeout(t.Context(), timeout)
	defer cancel()
	r, _ := http.NewRequestWithContext(ctx, http.MethodPost, "https://"+c.address+"/a%2Fb?timeout="+timeout.String(), bytes.NewReader(body))
	r.Host = host + ":443"
	maps.Copy(r.Header, b.header)
	response, err := c.Do(r)
	if err != nil {
		return "caller: no answer"
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode == http.StatusBadGateway && response.Close && response.Header.Get("Retry-After") == "" {
		return "caller: no answer"
	}
	response.Header.Del("Date")
	return fmt.Sprintf("caller: %s %v closed=%t %d %.4x", response.Status, response.Header, response.Close, len(answer), sha256.Sum256(answer))
}

func TestSameAsWithoutTheProxy(t *testing.T) {
	ca, certDir := mountedCA(t)
	certificate := ca.Issue(time.Hour, host)
	for name, b := range behaviours() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var x witness
			webhook := startUpstream(t, x.around(b.handler), func(s *httptest.Server) { s.TLS = &tls.Config{Certificates: []tls.Certificate{certificate}} })
			clients := []*client{newClient(t, ca, webhook.Listener.Addr().String()), launch(t, listen(t), ca, certDir, webhook.URL).client}
			for _, size := range []int{0, 200_000, 3_000_000} {
				if b.maxSize > 0 && size > b.maxSize {
					break
				}
				var stories [2]string
				for i, c := range clients {
					var story []string
					for range map[bool]int{true: 2, false: 8}[b.timeout+b.pause > 0] {
						time.Sleep(b.pause)
						story = append(story, b.call(t, c, podOfSize(t, size)))
						story = append(story, x.take()...)
					}
					stories[i] = strings.Join(story, "\n")
				}
				if stories[0] != stories[1] || !strings.Contains(stories[0], "webhook:") {
					t.Errorf("with %d more bytes, directly:\n%s\nthrough the proxy:\n%s", size, stories[0], stories[1])
				}
			}
		})
	}
}

func TestOldestTLSVersion(t *testing.T) {
	for arg, want := range map[string]bool{"--messages=false": false, "--tls-min-version=1.2": true} {
		p := startProxy(t, startUpstream(t, allowing).URL, arg)
		config := p.ca.Client(host)
		config.MaxVersion = tls.VersionTLS12
		conn, err := tls.Dial("tcp", p.address, config)
		if (err == nil) != want {
			t.Errorf("%s: TLS 1.2 got %v", arg, err)
		}
		if err == nil {
			conn.Close()
		}
	}
}

func TestVerifiedUpstreamThatPicksItsCertificateByName(t *testing.T) {
	ca, certDir := mountedCA(t)
	webhook := startUpstream(t, allowing, func(s *httptest.Server) {
		s.TLS = &tls.Config{Certificates: []tls.Certificate{telemetrytest.NewCA(t).Issue(time.Hour, "other"), ca.Issue(time.Hour, host)}}
	})
	p := launch(t, listen(t), ca, certDir, webhook.URL, "--upstream-ca-file", writeFile(t, "ca.crt", ca.PEM))
	if _, answer, err := p.post(t.Context(), "/?timeout=10s", pod(t)); answer != allow {
		t.Errorf("got %q, %v", answer, err)
	}
}
