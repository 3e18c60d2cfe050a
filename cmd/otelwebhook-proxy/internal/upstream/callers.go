package upstream

import (
	"context"
	"io"
	"net"
	"net/http"
	"sync"
	"time"
)

const (
	// connectTimeout ends a dial that has outlived the call which started it.
	connectTimeout = 30 * time.Second
	// maxIdleTime is less than any server's keep-alive, so that no call is sent just as the
	// webhook closes the connection. gunicorn's is 2 s.
	maxIdleTime = 900 * time.Millisecond
	// settleTime is how long the API server is given to act on a connection.
	settleTime = 30 * time.Millisecond
)

// caller is one connection to the proxy. It has a connection to the webhook of its own,
// with its server name, and from the address at which it arrived.
type caller struct {
	accepted  time.Time
	transport *http.Transport // nil until its first request
	body      io.Reader       // of its latest request
	idle      bool            // callers.mu guards it
}

type callerKey struct{}

func callerOf(ctx context.Context) *caller { return ctx.Value(callerKey{}).(*caller) }

func (c *caller) prepare(target *Target, r *http.Request) {
	c.body = r.Body
	if c.transport != nil {
		return
	}
	arrival := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	// It has no Proxy, and cannot send a call again: none has a GetBody.
	c.transport = &http.Transport{
		DialContext:         func(ctx context.Context, _, _ string) (net.Conn, error) { return target.dial(ctx, arrival) },
		TLSClientConfig:     target.tlsConfig(r.TLS.ServerName),
		TLSHandshakeTimeout: connectTimeout,
		IdleConnTimeout:     maxIdleTime,
		DisableCompression:  true,
		WriteBufferSize:     8 << 10, // Most requests then go out in one write.
	}
}

// callersTransport sends each request by the transport of its caller.
type callersTransport struct{}

func (callersTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	return callerOf(r.Context()).transport.RoundTrip(r)
}

// callers are the open connections to the proxy.
type callers struct {
	mu     sync.Mutex
	byConn map[net.Conn]*caller
	// upstreamAlive is when the webhook last showed that it runs.
	upstreamAlive time.Time
}

// ConnContext is that of the proxy's http.Server.
func (u *Upstream) ConnContext(ctx context.Context, conn net.Conn) context.Context {
	c := &caller{accepted: time.Now(), idle: true}
	u.callers.mu.Lock()
	defer u.callers.mu.Unlock()
	if u.callers.byConn == nil {
		u.callers.byConn = map[net.Conn]*caller{}
	}
	u.callers.byConn[conn] = c
	return context.WithValue(ctx, callerKey{}, c)
}

// ConnState is that of the proxy's http.Server.
func (u *Upstream) ConnState(conn net.Conn, state http.ConnState) {
	gone := state == http.StateClosed || state == http.StateHijacked
	u.callers.mu.Lock()
	c := u.callers.byConn[conn]
	c.idle = state != http.StateActive
	if gone {
		delete(u.callers.byConn, conn)
	}
	u.callers.mu.Unlock()
	if gone && c.transport != nil {
		c.transport.CloseIdleConnections()
	}
}

func (cs *callers) noteUpstreamAlive() {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	cs.upstreamAlive = time.Now()
}

// isStale reports, once the webhook refuses connections, whether c was made while it still ran.
func (cs *callers) isStale(c *caller) bool {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	return c.accepted.Before(cs.upstreamAlive)
}

// closeStale closes the idle connections that have outlived the webhook. The API server
// keeps more of them than it makes attempts. It first lets the other calls of a burst
// arrive, which would be lost with their connections, and afterwards lets the API server notice.
func (cs *callers) closeStale() {
	time.Sleep(settleTime)
	cs.mu.Lock()
	for conn, c := range cs.byConn {
		if c.idle && c.accepted.Before(cs.upstreamAlive) {
			go func() { _ = conn.Close() }() // It sends close_notify, which can block.
		}
	}
	cs.mu.Unlock()
	time.Sleep(settleTime)
}
