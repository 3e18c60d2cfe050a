package flags

import (
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"strings"

	"github.com/otelwebhook/admission/cmd/otelwebhook-proxy/internal/upstream"
)

// parseUpstream never quotes the URL, which may hold a password.
func parseUpstream(address, caFile string) (*upstream.Target, error) {
	u, err := url.Parse(address)
	target := &upstream.Target{URL: u}
	switch {
	case address == "":
		return nil, errors.New("--upstream is required: see --help")
	case err != nil || u.Scheme != "https" && u.Scheme != "http" || u.Hostname() == "":
		return nil, errors.New("--upstream: want a URL that starts with https:// or http://, such as https://127.0.0.1:8443")
	case u.User != nil || u.RawQuery != "" || strings.Trim(u.Path, "/") != "":
		return nil, errors.New("--upstream: want only a scheme, host and port, since each call keeps its own path and credentials")
	case u.Scheme == "http" && !target.IsLoopback():
		return nil, errors.New("--upstream: an upstream that is not on loopback must be https://, so that it can be verified")
	case u.Scheme == "http" && caFile != "":
		return nil, errors.New("--upstream-ca-file has no use with an http:// upstream")
	}
	if u.Port() == "" {
		u.Host = net.JoinHostPort(u.Hostname(), map[string]string{"http": "80", "https": "443"}[u.Scheme])
	}
	if _, err := net.LookupPort("tcp", u.Port()); err != nil {
		return nil, fmt.Errorf("--upstream: %w", err)
	}
	if caFile == "" {
		return target, nil
	}
	pem, err := os.ReadFile(caFile) //nolint:gosec // The operator names the file.
	if err != nil {
		return nil, fmt.Errorf("--upstream-ca-file: %w", err)
	}
	target.Roots = x509.NewCertPool()
	if !target.Roots.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("--upstream-ca-file: %s holds no PEM certificate", caFile)
	}
	return target, nil
}
