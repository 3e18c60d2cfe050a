package record

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"os"
	"strings"
	"syscall"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/otelwebhook/admission/otelwebhook/internal/fact"
	"github.com/otelwebhook/admission/semconv"
)

// ObserveCertificates has source asked at each collection what one server is serving.
func (m *Metrics) ObserveCertificates(source func(context.Context) fact.Certificates) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.sources.certificates = append(m.sources.certificates, source)
}

// ObservesCertificates reports whether there is such a source.
func (m *Metrics) ObservesCertificates() bool {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return len(m.sources.certificates) > 0
}

// observeCertificates reports the worst of what the sources say: the certificate
// that expires first, and trust only where none denies it.
func (m *Metrics) observeCertificates(ctx context.Context, observer metric.Observer, sources []func(context.Context) fact.Certificates) {
	var all fact.Certificates
	trust := map[*webhook]int64{}
	for _, source := range sources {
		report := source(ctx)
		all.Add(report.EndsFirst)
		for declared, trusted := range report.Trusted {
			hook := m.webhook(idOf(declared), chosenName)
			if _, seen := trust[hook]; !trusted {
				trust[hook] = 0
			} else if !seen {
				trust[hook] = 1
			}
		}
	}
	for hook, value := range trust {
		observer.ObserveInt64(m.trusted, value, hook.series.observe...)
	}
	if first := all.EndsFirst; !first.NotAfter.IsZero() {
		observer.ObserveInt64(m.expiration, first.NotAfter.Unix())
		observer.ObserveInt64(m.lifetime, first.NotAfter.Unix()-first.NotBefore.Unix())
	}
}

var otherHandshakeError = semconv.ErrorTypeKey.String(semconv.Other)

// CountHandshakes makes the series of failed handshakes exist at zero, and returns
// the function that counts one.
func (m *Metrics) CountHandshakes() func(error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.sources.handshakes = true
	return func(err error) {
		m.handshakes.Add(context.Background(), 1, metric.WithAttributes(handshakeErrorType(err)))
	}
}

func (m *Metrics) seedHandshakes(ctx context.Context) {
	for _, why := range []attribute.KeyValue{
		semconv.ErrorTypeCertificateRefused, semconv.ErrorTypeConnectionClosed, semconv.ErrorTypeNotTLS, semconv.ErrorTypeTimeout, otherHandshakeError,
	} {
		m.handshakes.Add(ctx, 0, metric.WithAttributes(why))
	}
}

func handshakeErrorType(err error) attribute.KeyValue {
	// crypto/tls exports no type for an alert from the peer.
	if alert, ok := errors.AsType[*net.OpError](err); ok && alert.Op == "remote error" && strings.Contains(alert.Err.Error(), "certificate") {
		return semconv.ErrorTypeCertificateRefused
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return semconv.ErrorTypeNotTLS
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return semconv.ErrorTypeTimeout
	}
	for _, closed := range []error{io.EOF, io.ErrUnexpectedEOF, net.ErrClosed, syscall.ECONNRESET, syscall.EPIPE, context.Canceled} {
		if errors.Is(err, closed) {
			return semconv.ErrorTypeConnectionClosed
		}
	}
	return otherHandshakeError
}
