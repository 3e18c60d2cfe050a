// Package flags reads and checks the command line.
package flags

import (
	"crypto/tls"
	"errors"
	"flag"
	"fmt"
	"io"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/otelwebhook/admission/cmd/otelwebhook-proxy/internal/upstream"
	"github.com/otelwebhook/admission/exporters"
	"github.com/otelwebhook/admission/otelwebhook"
)

// Proxy is what the flags say.
type Proxy struct {
	Listen, HealthListen          string
	CertFile, KeyFile, CertSecret string
	MinTLS                        uint16
	Upstream                      *upstream.Target
	Kubeconfig, Manifests         string
	Middleware                    []otelwebhook.Option
	Exporters                     []exporters.Option
}

const usage = `otelwebhook-proxy reports on an admission webhook that runs beside it.

Usage: otelwebhook-proxy --upstream URL --cert-file FILE --key-file FILE [flags]
       otelwebhook-proxy inject --help

It serves Prometheus metrics on port 9464 and writes events to standard output,
unless the OTEL_* variables say otherwise.

Flags:
`

// defined is the proxy's flags, with the values that are still to be checked.
type defined struct {
	*flag.FlagSet
	Proxy
	minTLS, address, caFile, name, kind, rulePattern string
	denialCode                                       int
	keep, version                                    bool
	optIns                                           map[*bool]otelwebhook.Option
}

func define() *defined {
	d := &defined{FlagSet: flag.NewFlagSet("", flag.ContinueOnError)}
	d.StringVar(&d.Listen, "listen", ":8444", "the `address` that serves TLS to the API server")
	d.StringVar(&d.HealthListen, "health-listen", ":9465", "the `address` that serves /healthz, /readyz and /prestop")
	d.StringVar(&d.CertFile, "cert-file", "", "the `file` with the webhook's own serving certificate")
	d.StringVar(&d.KeyFile, "key-file", "", "the `file` with its key")
	d.StringVar(&d.CertSecret, "cert-secret", "", "in place of the files, the `name` of a TLS Secret in the pod's namespace")
	d.StringVar(&d.Kubeconfig, "kubeconfig", "", "reach the cluster with this `file`, not the pod's service account")
	d.StringVar(&d.Manifests, "manifests", "", "read the webhook configurations from this `file`, not the cluster")
	d.StringVar(&d.minTLS, "tls-min-version", "1.3", "the oldest TLS `version` that is served, 1.3 or 1.2")
	d.StringVar(&d.address, "upstream", "", "the webhook's `URL`, such as https://127.0.0.1:8443")
	d.StringVar(&d.caFile, "upstream-ca-file", "", "the `file` with the CAs of an upstream that is not on loopback (default: the system's)")
	d.StringVar(&d.name, "name", "", "the webhook's `name` (default: from its configuration, else the path)")
	d.StringVar(&d.kind, "type", "", "the webhook's `type`, validating or mutating (default: from its configuration)")
	d.StringVar(&d.rulePattern, "rule-pattern", "", "take the rule from the message by this `pattern`: gatekeeper, kyverno, or a regular expression with a group")
	d.IntVar(&d.denialCode, "denial-code", 0, "a `code` from 500 to 599 that the webhook gives its ordinary denials")
	d.optIns = map[*bool]otelwebhook.Option{
		d.Bool("messages", false, "record denial messages and warnings, which may quote a Secret"): otelwebhook.WithMessages(),
		d.Bool("user-names", false, "record people's user names"):                                  otelwebhook.WithUserNames(),
		d.Bool("namespace-label", false, "put the namespace on the requests counter"):              otelwebhook.WithNamespaceLabel(),
		d.Bool("patch-paths", false, "record the paths that a patch touches"):                      otelwebhook.WithPatchPaths(),
	}
	d.BoolVar(&d.keep, "keep-denied-and-failed", false, "export the span of every denied or failed call, whatever the sampler says")
	d.BoolVar(&d.version, "version", false, "print the version")
	return d
}

// Parse returns flag.ErrHelp once it has printed the help or the version to out.
func Parse(args []string, out io.Writer) (*Proxy, error) {
	d := define()
	err := parse(d.FlagSet, args, usage, out)
	if err != nil {
		return nil, err
	}
	if d.version {
		fmt.Fprintln(out, "otelwebhook-proxy", otelwebhook.Version)
		return nil, flag.ErrHelp
	}
	if d.Upstream, err = parseUpstream(d.address, d.caFile); err != nil {
		return nil, err
	}
	if err := checkCertificate(d.CertFile, d.KeyFile, d.CertSecret); err != nil {
		return nil, err
	}
	if d.Kubeconfig != "" && d.Manifests != "" {
		return nil, errors.New("--kubeconfig and --manifests cannot be combined")
	}
	return &d.Proxy, d.readOptions()
}

// readOptions checks the flags that do not depend on where the proxy runs.
func (d *defined) readOptions() error {
	if d.MinTLS = map[string]uint16{"1.2": tls.VersionTLS12, "1.3": tls.VersionTLS13}[d.minTLS]; d.MinTLS == 0 {
		return fmt.Errorf("--tls-min-version: want 1.3 or 1.2, got %q", d.minTLS)
	}
	d.Middleware = append(d.Middleware, otelwebhook.WithName(d.name))
	if d.kind != "" {
		t, ok := map[string]otelwebhook.Type{"validating": otelwebhook.Validating, "mutating": otelwebhook.Mutating}[strings.ToLower(d.kind)]
		if !ok {
			return fmt.Errorf("--type: want validating or mutating, got %q", d.kind)
		}
		d.Middleware = append(d.Middleware, otelwebhook.WithType(t))
	}
	if d.rulePattern != "" {
		pattern, err := parseRulePattern(d.rulePattern)
		if err != nil {
			return err
		}
		d.Middleware = append(d.Middleware, otelwebhook.WithRulePattern(pattern))
	}
	if d.denialCode != 0 {
		if d.denialCode < 500 || d.denialCode > 599 {
			return fmt.Errorf("--denial-code: want 500 to 599, got %d", d.denialCode)
		}
		d.Middleware = append(d.Middleware, otelwebhook.WithDenialCode(d.denialCode))
	}
	for wanted, option := range d.optIns {
		if *wanted {
			d.Middleware = append(d.Middleware, option)
		}
	}
	if d.keep {
		d.Exporters = append(d.Exporters, exporters.WithKeepDeniedAndFailed())
	}
	return nil
}

func checkCertificate(certFile, keyFile, secret string) error {
	switch {
	case secret == "" && (certFile == "" || keyFile == ""):
		return errors.New("give both --cert-file and --key-file, or --cert-secret")
	case secret != "" && certFile+keyFile != "":
		return errors.New("--cert-secret cannot be combined with --cert-file and --key-file")
	case secret != "" && len(validation.IsDNS1123Subdomain(secret)) > 0:
		return fmt.Errorf("--cert-secret: want the name of a Secret in the pod's namespace, got %q", secret)
	}
	return nil
}

// parse returns flag.ErrHelp once it has printed the help to out.
func parse(flags *flag.FlagSet, args []string, usage string, out io.Writer) error {
	flags.SetOutput(io.Discard)
	switch err := flags.Parse(args); {
	case errors.Is(err, flag.ErrHelp):
		printHelp(out, flags, usage)
		return err
	case err != nil:
		return fmt.Errorf("%w: see --help", err)
	case flags.NArg() > 0:
		return fmt.Errorf("unexpected argument %q: a switch is written --switch or --switch=false", flags.Arg(0))
	}
	return nil
}

func printHelp(out io.Writer, flags *flag.FlagSet, usage string) {
	fmt.Fprint(out, usage)
	flags.VisitAll(func(f *flag.Flag) {
		value, text := flag.UnquoteUsage(f)
		if !slices.Contains([]string{"", "false", "0"}, f.DefValue) {
			text += " (default " + f.DefValue + ")"
		}
		fmt.Fprintf(out, "  %s\n      %s\n", strings.TrimSpace("--"+f.Name+" "+value), text)
	})
}
