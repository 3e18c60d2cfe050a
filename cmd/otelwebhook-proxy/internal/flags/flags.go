// Package flags reads and checks the command line.
package flags

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"flag"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"strings"

	"github.com/otelwebhook/admission/cmd/otelwebhook-proxy/internal/upstream"
	"github.com/otelwebhook/admission/exporters"
	"github.com/otelwebhook/admission/otelwebhook"
)

// Proxy is what the flags say.
type Proxy struct {
	Listen, HealthListen  string
	CertFile, KeyFile     string
	MinTLS                uint16
	Upstream              *upstream.Target
	Kubeconfig, Manifests string
	Middleware            []otelwebhook.Option
	Exporters             []exporters.Option
}

const usage = `otelwebhook-proxy reports on an admission webhook that runs beside it.

Usage: otelwebhook-proxy --upstream URL --cert-file FILE --key-file FILE [flags]

It serves Prometheus metrics on port 9464 and writes events to standard output,
unless the OTEL_* variables say otherwise.

Flags:
`

// Parse returns flag.ErrHelp once it has printed the help or the version to out.
func Parse(args []string, out io.Writer) (*Proxy, error) {
	s, flags := new(Proxy), flag.NewFlagSet("", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.StringVar(&s.Listen, "listen", ":8444", "the `address` that serves TLS to the API server")
	flags.StringVar(&s.HealthListen, "health-listen", ":9465", "the `address` that serves /healthz and /readyz")
	flags.StringVar(&s.CertFile, "cert-file", "", "the `file` with the webhook's own serving certificate")
	flags.StringVar(&s.KeyFile, "key-file", "", "the `file` with its key")
	flags.StringVar(&s.Kubeconfig, "kubeconfig", "", "read the webhook configurations with this `file`, not the pod's service account")
	flags.StringVar(&s.Manifests, "manifests", "", "read the webhook configurations from this `file`, not the cluster")
	minTLS := flags.String("tls-min-version", "1.3", "the oldest TLS `version` that is served, 1.3 or 1.2")
	address := flags.String("upstream", "", "the webhook's `URL`, such as https://127.0.0.1:8443")
	caFile := flags.String("upstream-ca-file", "", "the `file` with the CAs of an upstream that is not on loopback (default: the system's)")
	name := flags.String("name", "", "the webhook's `name` (default: from its configuration, else the path)")
	kind := flags.String("type", "", "the webhook's `type`, validating or mutating (default: from its configuration)")
	optIns := map[*bool]otelwebhook.Option{
		flags.Bool("messages", false, "record denial messages and warnings, which may quote a Secret"): otelwebhook.WithMessages(),
		flags.Bool("user-names", false, "record people's user names"):                                  otelwebhook.WithUserNames(),
		flags.Bool("namespace-label", false, "put the namespace on the requests counter"):              otelwebhook.WithNamespaceLabel(),
		flags.Bool("patch-paths", false, "record the paths that a patch touches"):                      otelwebhook.WithPatchPaths(),
	}
	keep := flags.Bool("keep-denied-and-failed", false, "export the span of every denied or failed call, whatever the sampler says")
	version := flags.Bool("version", false, "print the version")

	switch err := flags.Parse(args); {
	case errors.Is(err, flag.ErrHelp):
		printHelp(out, flags)
		return nil, err
	case err != nil:
		return nil, fmt.Errorf("%w: see --help", err)
	case *version:
		fmt.Fprintln(out, "otelwebhook-proxy", otelwebhook.Version)
		return nil, flag.ErrHelp
	case flags.NArg() > 0:
		return nil, fmt.Errorf("unexpected argument %q: a switch is written --messages or --messages=false", flags.Arg(0))
	}
	var err error
	s.Upstream, err = parseUpstream(*address, *caFile)
	s.MinTLS = map[string]uint16{"1.2": tls.VersionTLS12, "1.3": tls.VersionTLS13}[*minTLS]
	switch {
	case err != nil:
		return nil, err
	case s.MinTLS == 0:
		return nil, fmt.Errorf("--tls-min-version: want 1.3 or 1.2, got %q", *minTLS)
	case s.CertFile == "" || s.KeyFile == "":
		return nil, errors.New("--cert-file and --key-file are required")
	case s.Kubeconfig != "" && s.Manifests != "":
		return nil, errors.New("--kubeconfig and --manifests cannot be combined")
	case *kind != "":
		t, ok := map[string]otelwebhook.Type{"validating": otelwebhook.Validating, "mutating": otelwebhook.Mutating}[strings.ToLower(*kind)]
		if !ok {
			return nil, fmt.Errorf("--type: want validating or mutating, got %q", *kind)
		}
		s.Middleware = append(s.Middleware, otelwebhook.WithType(t))
	}
	s.Middleware = append(s.Middleware, otelwebhook.WithName(*name))
	for wanted, option := range optIns {
		if *wanted {
			s.Middleware = append(s.Middleware, option)
		}
	}
	if *keep {
		s.Exporters = append(s.Exporters, exporters.WithKeepDeniedAndFailed())
	}
	return s, nil
}

func printHelp(out io.Writer, flags *flag.FlagSet) {
	fmt.Fprint(out, usage)
	flags.VisitAll(func(f *flag.Flag) {
		value, text := flag.UnquoteUsage(f)
		if f.DefValue != "" && f.DefValue != "false" {
			text += " (default " + f.DefValue + ")"
		}
		fmt.Fprintf(out, "  %s\n      %s\n", strings.TrimSpace("--"+f.Name+" "+value), text)
	})
}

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
