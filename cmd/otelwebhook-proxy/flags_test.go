package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/otelwebhook/admission/cmd/otelwebhook-proxy/internal/flags"
	"github.com/otelwebhook/admission/otelwebhook"
	"github.com/otelwebhook/admission/semconv"
)

func TestBadFlagIsOneClearLine(t *testing.T) {
	const good = "--cert-file a --key-file b --upstream https://127.0.0.1:1 "
	for args, want := range map[string]string{
		"":                                     "--upstream is required",
		"--upstream http://localhost":          "--cert-file and --key-file",
		good + "--upstream 127.0.0.1:8443":     "starts with https://",
		good + "--upstream https://a/validate": "only a scheme, host and port",
		good + "--upstream https://a:SECRET@b": "only a scheme, host and port",
		good + "--upstream http://example.com": "must be https://",
		good + "--upstream https://a:70000":    "invalid port",
		good + "--upstream-ca-file main.go":    "holds no PEM certificate",
		good + "--tls-min-version 1.1":         "want 1.3 or 1.2",
		good + "--denial-code 403":             "want 500 to 599",
		good + "--rule-pattern (":              "missing closing )",
		good + "--cert-secret a":               "cannot be combined",
		good + "--type both":                   "validating or mutating",
		good + "--kubeconfig a --manifests b":  "cannot be combined",
		good + "--messages true":               `unexpected argument "true"`,
		good + "--verbose":                     "not defined: -verbose",
		good + "--listen 8443":                 "--listen",
		good + "--listen 127.0.0.1:0 --health-listen 127.0.0.1:0 --manifests main.go": "--manifests: registry: document 1",
		good + "--listen 127.0.0.1:0 --health-listen 127.0.0.1:0 --kubeconfig none":   "--kubeconfig",
	} {
		s, err := flags.Parse(strings.Fields(args), io.Discard)
		if err == nil {
			err = run(t.Context(), s)
		}
		if got := fmt.Sprint(err); !strings.Contains(got, want) || strings.Contains(got, "\n") || strings.Contains(got, "SECRET") {
			t.Errorf("%s: got %q, want %q", args, got, want)
		}
	}
}

func TestHelpAndVersion(t *testing.T) {
	var out strings.Builder
	for _, arg := range []string{"--version", "--help"} {
		if _, err := flags.Parse([]string{arg}, &out); !errors.Is(err, flag.ErrHelp) {
			t.Fatalf("%s: %v", arg, err)
		}
	}
	if _, err := flags.ParseInject([]string{"--help"}, &out); !errors.Is(err, flag.ErrHelp) {
		t.Fatal(err)
	}
	if !strings.HasPrefix(out.String(), "otelwebhook-proxy "+otelwebhook.Version+"\n") {
		t.Errorf("got %s", &out)
	}
	manual, err := os.ReadFile("../../docs/proxy.md")
	must(t, err)
	listed := regexp.MustCompile(`(?m)^  (--[\w-]+)`).FindAllStringSubmatch(out.String(), -1)
	for _, name := range listed {
		if !strings.Contains(string(manual), "`"+name[1]+"`") {
			t.Errorf("%s is not in the manual", name[1])
		}
	}
	if len(listed) < 10 {
		t.Errorf("the help lists %d flags", len(listed))
	}
}

func TestFlagsReachTheMiddleware(t *testing.T) {
	p := startProxy(t, startUpstream(t, allowing).URL, "--name", "a", "--type", "Mutating", "--namespace-label", "--user-names")
	_, _, err := p.post(t.Context(), "/?timeout=10s", pod(t))
	must(t, err)
	got := fmt.Sprint(p.Span().Attributes())
	p.WantCount(semconv.RequestsName, labels{"webhook.name": "a", "object.namespace": "shop"}, 1)
	if !strings.Contains(got, "mutating") || !strings.Contains(got, "wren@lab.example") {
		t.Errorf("got %s", got)
	}
}
