package upstream

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	probeTimeout = 500 * time.Millisecond
	stopInterval = 250 * time.Millisecond
)

// probe is the proxy's own connection to the webhook. There is at most one, since each that
// a stalled webhook does not accept takes a call's place in its backlog.
type probe struct{ open atomic.Bool }

// AwaitStop returns when the webhook refuses connections, or ctx has ended.
func (u *Upstream) AwaitStop(ctx context.Context, serverName string) {
	for ctx.Err() == nil && !errors.Is(u.Probe(ctx, serverName), syscall.ECONNREFUSED) {
		time.Sleep(stopInterval)
	}
}

// Probe returns nil if the webhook takes connections. serverName is for the handshake.
func (u *Upstream) Probe(ctx context.Context, serverName string) error {
	if u.probe.open.Load() { // It would have been reset, had the webhook stopped listening.
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", u.target.URL.Host)
	if err != nil {
		if errors.Is(err, syscall.ECONNREFUSED) {
			u.callers.closeStale()
		}
		return err
	}
	u.callers.noteUpstreamAlive()
	u.probe.open.Store(true)
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		defer u.probe.open.Store(false)
		u.endProbe(conn.(*net.TCPConn), serverName)
	}()
	select {
	case <-ended:
	case <-ctx.Done():
	}
	return nil
}

// endProbe returns when the webhook has accepted conn and closed it.
func (u *Upstream) endProbe(conn *net.TCPConn, serverName string) {
	defer func() { _ = conn.Close() }()
	if u.target.URL.Scheme == "https" { // Without a handshake the webhook would log every probe.
		secured := tls.Client(conn, u.target.tlsConfig(serverName))
		if secured.Handshake() == nil {
			_ = secured.CloseWrite()
		}
	}
	_ = conn.CloseWrite()
	_, _ = io.Copy(io.Discard, conn)
}
