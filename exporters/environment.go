package exporters

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"

	"go.opentelemetry.io/contrib/propagators/autoprop"
	"go.opentelemetry.io/otel/propagation"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
)

// Entries of an OTEL_<SIGNAL>_EXPORTER list.
const (
	otlp         = "otlp"
	console      = "console"
	promExporter = "prometheus"
	none         = "none"
)

const (
	otlpPrefix             = "OTEL_EXPORTER_OTLP_"
	prometheusHostVariable = "OTEL_EXPORTER_PROMETHEUS_HOST"
	prometheusPortVariable = "OTEL_EXPORTER_PROMETHEUS_PORT"
)

// environment is what Setup itself takes from the OTEL_* variables. The exporters
// and the SDK read the rest. autoexport is not used because it dials localhost
// when nothing is set, and takes no list.
type environment struct {
	disabled              bool
	traces, metrics, logs signal
	sampler               sdktrace.Sampler
	propagator            propagation.TextMapPropagator
	prometheusAddress     string
	prometheusAddressSet  bool
}

// signal says where one signal goes.
type signal struct {
	variable  string // OTEL_<SIGNAL>_EXPORTER
	exporters []string
	grpc      bool
}

// chosen reports whether the user has said anything about export, if only "none".
func (e environment) chosen() bool {
	return len(e.traces.exporters)+len(e.metrics.exporters)+len(e.logs.exporters) > 0
}

func getenv(name string) string { return strings.TrimSpace(os.Getenv(name)) }

// getlist splits a list of names, forgiving case, spaces and stray commas.
func getlist(name string) []string {
	return strings.Fields(strings.ReplaceAll(strings.ToLower(os.Getenv(name)), ",", " "))
}

// readEnvironment reports every bad variable at once.
func readEnvironment() (env environment, err error) {
	env.disabled = strings.EqualFold(getenv("OTEL_SDK_DISABLED"), "true")
	if env.propagator, err = readPropagator(); env.disabled {
		return env, err
	}
	errs := []error{err, check("OTEL_SDK_DISABLED", isBool), checkSDKVariables()}
	env.traces, err = readSignal("TRACES", otlp, console, none)
	errs = append(errs, err)
	env.metrics, err = readSignal("METRICS", otlp, promExporter, console, none)
	errs = append(errs, err)
	env.logs, err = readSignal("LOGS", otlp, console, none)
	errs = append(errs, err)
	env.sampler, err = readSampler()
	errs = append(errs, err)

	// Unlike the specification's localhost, the default host can be scraped in a pod.
	host, port := strings.Trim(getenv(prometheusHostVariable), "[]"), getenv(prometheusPortVariable)
	env.prometheusAddress, env.prometheusAddressSet = net.JoinHostPort(host, cmp.Or(port, "9464")), port != ""
	if _, err := strconv.ParseUint(cmp.Or(port, "0"), 10, 16); err != nil {
		errs = append(errs, fmt.Errorf("%s: want a port number, got %q", prometheusPortVariable, port))
	}
	return env, joinDistinct(errs)
}

// joinDistinct joins errors, but names a variable that all signals share only once.
func joinDistinct(errs []error) error {
	joined := errors.Join(errs...)
	if joined == nil {
		return nil
	}
	lines := strings.Split(joined.Error(), "\n")
	slices.Sort(lines)
	return errors.New(strings.Join(slices.Compact(lines), "; "))
}

func readPropagator() (propagation.TextMapPropagator, error) {
	names := getlist("OTEL_PROPAGATORS")
	if len(names) == 0 {
		names = []string{"tracecontext", "baggage"}
	}
	propagator, err := autoprop.TextMapPropagator(names...)
	if err != nil {
		return nil, fmt.Errorf("OTEL_PROPAGATORS: %w", err)
	}
	return propagator, nil
}

func readSignal(name string, known ...string) (signal, error) {
	s := signal{variable: "OTEL_" + name + "_EXPORTER"}
	s.exporters = getlist(s.variable)
	for _, exporter := range s.exporters {
		if !slices.Contains(known, exporter) {
			return s, fmt.Errorf("%s: want a list of %s, got %q", s.variable, strings.Join(known, ", "), exporter)
		}
		if exporter != none && slices.Contains(s.exporters, none) {
			return s, fmt.Errorf("%s: none cannot be combined with %s", s.variable, exporter)
		}
	}
	if len(s.exporters) == 0 && getenv(otlpVariable(name, "ENDPOINT")) != "" {
		s.exporters = []string{otlp}
	}
	if !slices.Contains(s.exporters, otlp) {
		return s, nil
	}
	s.grpc = strings.EqualFold(getenv(otlpVariable(name, "PROTOCOL")), "grpc")
	return s, checkOTLPVariables(name, s.grpc)
}

// otlpVariable returns the signal's own variable for a setting if that is set, and
// else the general one.
func otlpVariable(signal, setting string) string {
	if own := otlpPrefix + signal + "_" + setting; getenv(own) != "" {
		return own
	}
	return otlpPrefix + setting
}
