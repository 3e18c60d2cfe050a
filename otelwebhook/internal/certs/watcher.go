// Package certs finds out what a server is serving, by shaking hands with it, and whether
// the API server would trust that.
package certs

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/otelwebhook/admission/otelwebhook/internal/fact"
	"github.com/otelwebhook/admission/otelwebhook/internal/hooks"
)

// probeTimeout is the longest that finding the certificates may delay a collection.
const probeTimeout = 2 * time.Second

// Watcher watches one server.
type Watcher struct {
	registry *hooks.Table // may be nil
	server   atomic.Pointer[server]
	own      sync.Map // the local addresses of its connections to the listener

	reporting sync.Mutex
	// last has the latest chain for each server name. It stands in while the server
	// is too busy to answer.
	last map[string]chain
	// logged has the refusals that have been logged and still hold.
	logged map[refusal]bool
}

type server struct {
	config   *tls.Config
	listener net.Addr
}

type chain []*x509.Certificate

// refusal tells a repeat. The error cannot, since it has the current time in it.
type refusal struct{ entry, certificate, bundle string }

// NewWatcher returns a Watcher that reports nothing until Watch.
func NewWatcher(registry *hooks.Table) *Watcher { return &Watcher{registry: registry} }

// Watch starts the reports. Nothing may write to config from now on. Either may be nil.
func (w *Watcher) Watch(config *tls.Config, listener net.Addr) {
	w.server.Store(&server{config, listener})
}

// NoteHandshake notes the name that a client has asked for.
func (w *Watcher) NoteHandshake(serverName string, conn net.Conn) {
	if w.registry == nil || serverName == "" || conn == nil {
		return
	}
	_, port, _ := net.SplitHostPort(conn.LocalAddr().String())
	w.registry.NoteHandshake(serverName, port)
}

// Report says what the server is serving now. It logs why the API server would refuse it.
func (w *Watcher) Report(ctx context.Context) fact.Certificates {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	w.reporting.Lock()
	defer w.reporting.Unlock()
	chains, refusals := map[string]chain{}, map[refusal]bool{}
	defer func() { w.last, w.logged = chains, refusals }()
	chainFor := func(name string) chain {
		if _, asked := chains[name]; !asked {
			chains[name] = w.shakeHands(ctx, name)
		}
		return chains[name]
	}

	report, unnamed := fact.Certificates{Trusted: map[fact.Hook]bool{}}, chainFor("")
	for _, entry := range w.ours(unnamed) {
		served := chainFor(entry.Host)
		if len(served) == 0 {
			continue
		}
		report.Add(firstToEnd(served, entry.CABundle))
		if !hasVerdict(entry.Entry) {
			continue
		}
		err := verify(served, entry.Entry)
		trustedSoFar, seen := report.Trusted[entry.Named.Hook]
		report.Trusted[entry.Named.Hook] = err == nil && (trustedSoFar || !seen)
		if err == nil {
			continue
		}
		r := refusal{entry.Name, string(served[0].Signature), string(entry.CABundle)}
		if !w.logged[r] && !refusals[r] {
			slog.WarnContext(ctx, "otelwebhook: the API server would refuse the certificate", "webhook", entry.Name, "error", err)
		}
		refusals[r] = true
	}
	if report.EndsFirst.NotAfter.IsZero() && len(unnamed) > 0 {
		report.Add(firstToEnd(unnamed, nil))
	}
	return report
}

// ours returns this server's entries, with those that its certificate names.
func (w *Watcher) ours(served chain) []hooks.Ours {
	if w.registry == nil {
		return nil
	}
	if len(served) > 0 {
		w.registry.NoteCertificate(served[0])
	}
	return w.registry.Ours()
}

// shakeHands returns what a client gets that asks for a server name, or nothing.
func (w *Watcher) shakeHands(ctx context.Context, name string) (served chain) {
	conn := w.connect(ctx, name)
	if conn == nil {
		return w.last[name]
	}
	defer func() { _ = conn.Close() }()
	_ = tls.Client(conn, &tls.Config{
		ServerName:         name,
		InsecureSkipVerify: true, //nolint:gosec // It only looks at the certificate, and sends nothing.
		VerifyConnection:   func(state tls.ConnectionState) error { served = state.PeerCertificates; return nil },
	}).HandshakeContext(ctx)
	if served == nil && ctx.Err() != nil {
		return w.last[name]
	}
	return served
}

// connect returns a connection to the server, or nil.
func (w *Watcher) connect(ctx context.Context, name string) net.Conn {
	s := w.server.Load()
	if s == nil {
		return nil
	}
	if hasCertificate(s.config) {
		client, server := net.Pipe()
		go func() {
			defer func() {
				_ = recover() // The program's callbacks may expect a TCP connection.
				_ = server.Close()
			}()
			_ = tls.Server(server, s.config).HandshakeContext(ctx)
		}()
		return client
	}
	// A server that wants a client's certificate logs every visit. Its own came from
	// files, which it reads once.
	wantsClientCertificate := s.config != nil && s.config.ClientAuth != tls.NoClientCert
	if s.listener == nil || wantsClientCertificate && w.last[name] != nil {
		return nil
	}
	conn, err := new(net.Dialer).DialContext(ctx, s.listener.Network(), s.listener.String())
	if err != nil {
		return nil
	}
	w.own.Store(conn.LocalAddr().String(), true)
	return conn
}

func hasCertificate(config *tls.Config) bool {
	return config != nil && (len(config.Certificates) > 0 || config.GetCertificate != nil || config.GetConfigForClient != nil)
}

// IsOwn reports, once, whether a connection that the server has closed was the Watcher's.
func (w *Watcher) IsOwn(conn net.Conn) bool {
	address := conn.RemoteAddr()
	if address == nil {
		return false
	}
	_, own := w.own.LoadAndDelete(address.String())
	return own
}
