package main

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/otelwebhook/admission/cmd/otelwebhook-proxy/internal/upstream"
	"github.com/otelwebhook/admission/internal/telemetrytest"
	"github.com/otelwebhook/admission/semconv"
)

func TestUpstreamGetsTheSameCall(t *testing.T) {
	const target = "/a%2Fb//../c?timeout=10s&x=%zz;y"
	seen, connections := make(chan string, 3), new(atomic.Int64)
	webhook := startUpstream(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		seen <- fmt.Sprintln(r.Method, r.RequestURI, r.Host, r.ContentLength, bytes.Equal(body, pod(t)), r.Header)
		w.WriteHeader(http.StatusAccepted)
		_, _ = io.WriteString(w, allow)
	}, func(s *httptest.Server) {
		s.Config.ConnContext = func(ctx context.Context, _ net.Conn) context.Context { connections.Add(1); return ctx }
	})
	p := startProxy(t, webhook.URL)
	for range cap(seen) {
		status, answer, err := p.post(t.Context(), target, pod(t))
		if status != http.StatusAccepted || answer != allow {
			t.Fatalf("got %d %q, %v", status, answer, err)
		}
		span := p.Span().SpanContext()
		want := fmt.Sprintln("POST", target, host+":443", len(pod(t)), true, http.Header{
			"Accept-Encoding": {"gzip"}, "Content-Length": {fmt.Sprint(len(pod(t)))}, "User-Agent": {"kube-apiserver-admission"},
			"Traceparent": {fmt.Sprintf("00-%s-%s-%s", span.TraceID(), span.SpanID(), span.TraceFlags())},
		})
		if got := <-seen; got != want {
			t.Errorf("\n got %swant %s", got, want)
		}
	}
	p.WantCount(semconv.RequestsName, labels{"outcome": "allowed"}, 3)
	if connections.Load() != 1 {
		t.Errorf("%d upstream connections", connections.Load())
	}
}

func TestOnlyTheUpstreamIsCalled(t *testing.T) {
	other := startUpstream(t, func(http.ResponseWriter, *http.Request) { t.Error("another server was called") })
	elsewhere := other.Listener.Addr().String()
	p := startProxy(t, startUpstream(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "" {
			t.Error("credentials were added")
		}
		w.Header().Set("Location", other.URL)
		w.WriteHeader(http.StatusTemporaryRedirect)
	}).URL)
	for _, line := range []string{"GET https://user:secret@" + elsewhere + "/", "CONNECT " + elsewhere, "GET //" + elsewhere + "/", "GET /"} {
		conn := p.dial(t)
		fmt.Fprintf(conn, "%s HTTP/1.1\r\nHost: %s\r\n\r\n", line, elsewhere)
		if got, err := bufio.NewReader(conn).ReadString('\n'); !strings.Contains(got, "307") {
			t.Errorf("%s: got %q, %v", line, got, err)
		}
	}
}

func TestBodiesAreStreamed(t *testing.T) {
	const half = 100_000
	body := podOfSize(t, 2*half)
	arrived, read := make(chan struct{}), make(chan struct{})
	p := startProxy(t, startUpstream(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.CopyN(io.Discard, r.Body, half/2)
		close(arrived)
		allowing(w, r)
		w.(http.Flusher).Flush()
		<-read
	}).URL)
	defer close(read)
	conn := p.dial(t)
	fmt.Fprintf(conn, "POST /?timeout=30s HTTP/1.1\r\nHost: a\r\nContent-Length: %d\r\n\r\n%s", len(body), body[:half])
	<-arrived
	_, _ = conn.Write(body[half:])
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	must(t, err)
	_, err = io.ReadFull(response.Body, make([]byte, len(allow)))
	must(t, err)
}

func TestUpstreamFailureIsDescribed(t *testing.T) {
	var calls atomic.Int64
	cancelled := make(chan struct{}, 2)
	counting := func(h http.HandlerFunc) string {
		return startUpstream(t, func(w http.ResponseWriter, r *http.Request) {
			calls.Add(1)
			_, _ = io.Copy(io.Discard, r.Body)
			h(w, r)
		}).URL
	}
	begin := func(w http.ResponseWriter) {
		_, _ = io.WriteString(w, allow[:20])
		w.(http.Flusher).Flush()
	}
	hang := func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done(); cancelled <- struct{}{} }
	plain := httptest.NewServer(http.HandlerFunc(allowing))
	defer plain.Close()
	caFile := writeFile(t, "ca.crt", telemetrytest.NewCA(t).PEM)

	for name, tt := range map[string]struct {
		upstream, errorType, description string
		calls                            int64
		args                             []string
	}{
		"refuses":        {"https://" + freeAddress(t), "http_status", upstream.CauseRefused, 0, nil},
		"resets":         {counting(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }), "http_status", upstream.CauseReset, 1, nil},
		"breaks off":     {counting(func(w http.ResponseWriter, _ *http.Request) { begin(w); panic(http.ErrAbortHandler) }), "aborted", upstream.CauseReset, 1, nil},
		"hangs":          {counting(hang), "timeout", upstream.CauseHangs, 1, nil},
		"hangs halfway":  {counting(func(w http.ResponseWriter, r *http.Request) { begin(w); hang(w, r) }), "timeout", upstream.CauseHangs, 1, nil},
		"has no TLS":     {strings.Replace(plain.URL, "http", "https", 1), "http_status", upstream.CauseNotTLS, 0, nil},
		"is not trusted": {counting(allowing), "http_status", upstream.CauseUnverified, 0, []string{"--upstream-ca-file", caFile}},
		"has no hook":    {counting(http.NotFound), "http_status", "HTTP 404", 1, nil},
		"sends no body":  {counting(func(http.ResponseWriter, *http.Request) {}), "malformed_response", "not one AdmissionReview", 1, nil},
		"wants a client certificate": {startUpstream(t, allowing, func(s *httptest.Server) {
			s.TLS = &tls.Config{ClientAuth: tls.RequireAnyClientCert, MaxVersion: tls.VersionTLS12} //nolint:gosec // So that it says so in the handshake.
		}).URL, "http_status", upstream.CauseTLS, 0, nil},
	} {
		t.Run(name, func(t *testing.T) {
			calls.Store(0)
			p, timeout := startProxy(t, tt.upstream, tt.args...), map[bool]time.Duration{false: time.Minute, true: time.Second}[tt.errorType == "timeout"]
			ctx, cancel := context.WithTimeout(t.Context(), timeout+100*time.Millisecond)
			defer cancel()
			if status, answer, err := p.post(ctx, "/?timeout="+timeout.String(), pod(t)); err == nil && status == http.StatusOK && answer != "" {
				t.Errorf("the client got %q", answer)
			}
			span := p.Span()
			got := telemetrytest.Admission(span.Attributes())
			if !got.Has(labels{"outcome": "failed", "error.type": tt.errorType, "allowed": ""}) || !strings.Contains(span.Status().Description, tt.description) || calls.Load() != tt.calls {
				t.Errorf("after %d upstream calls: %q, %v", calls.Load(), span.Status().Description, got)
			}
			if tt.errorType == "timeout" {
				<-cancelled
			}
		})
	}
}

func TestSlowClientIsCut(t *testing.T) {
	t.Parallel()
	conn := startProxy(t, startUpstream(t, allowing).URL).dial(t)
	fmt.Fprint(conn, "POST / HTTP/1.1\r\n")
	if _, err := io.ReadAll(conn); err != nil {
		t.Errorf("the connection was left open: %v", err)
	}
}
