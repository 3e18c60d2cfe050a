package exporters

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/http/httpguts"
)

// The SDK and the exporters log a bad value and go on with a default, which for an
// endpoint is localhost. This file turns such values into errors beforehand. No
// error quotes an endpoint or a header, since those carry credentials.

// check applies valid to a variable that is set.
func check(variable string, valid func(value string) error) error {
	if value := getenv(variable); value != "" {
		if err := valid(value); err != nil {
			return fmt.Errorf("%s: %w", variable, err)
		}
	}
	return nil
}

// exactly is check for a variable that some exporter reads without trimming it. A
// newline from a Secret would otherwise send that one signal to localhost.
func exactly(variable string, valid func(value string) error) error {
	if os.Getenv(variable) != getenv(variable) {
		return fmt.Errorf("%s: remove the space or newline around the value", variable)
	}
	return check(variable, valid)
}

func checkSDKVariables() error {
	errs := []error{
		check("OTEL_SERVICE_NAME", isText),
		check("OTEL_RESOURCE_ATTRIBUTES", isEscapedText),
		check("OTEL_METRICS_EXEMPLAR_FILTER", oneOf("trace_based", "always_on", "always_off")),
	}
	for _, variable := range []string{
		"OTEL_METRIC_EXPORT_INTERVAL", "OTEL_METRIC_EXPORT_TIMEOUT",
		"OTEL_BSP_SCHEDULE_DELAY", "OTEL_BSP_EXPORT_TIMEOUT", "OTEL_BLRP_SCHEDULE_DELAY", "OTEL_BLRP_EXPORT_TIMEOUT",
	} {
		errs = append(errs, exactly(variable, isNumberOf("milliseconds")))
	}
	for _, variable := range []string{
		"OTEL_BSP_MAX_QUEUE_SIZE", "OTEL_BSP_MAX_EXPORT_BATCH_SIZE", "OTEL_BLRP_MAX_QUEUE_SIZE", "OTEL_BLRP_MAX_EXPORT_BATCH_SIZE",
	} {
		errs = append(errs, exactly(variable, isNumberOf("items")))
	}
	return errors.Join(errs...)
}

// checkOTLPVariables checks the variables that one signal's OTLP exporter will use.
func checkOTLPVariables(signal string, grpc bool) error {
	variable := func(setting string) string { return otlpVariable(signal, setting) }
	errs := []error{
		exactly(variable("ENDPOINT"), isEndpoint(grpc)),
		check(variable("PROTOCOL"), oneOf("http/protobuf", "grpc")),
		check(variable("HEADERS"), isHeaderList),
		exactly(variable("COMPRESSION"), oneOf("gzip", "none")),
		exactly(variable("TIMEOUT"), isNumberOf("milliseconds")),
		exactly(variable("INSECURE"), isBool),
		exactly(variable("CERTIFICATE"), isCertificateFile),
	}
	// The exporters take a certificate and its key only from the same level.
	for _, prefix := range []string{otlpPrefix, otlpPrefix + signal + "_"} {
		certificate, key := prefix+"CLIENT_CERTIFICATE", prefix+"CLIENT_KEY"
		if getenv(certificate) == "" && getenv(key) == "" {
			continue
		}
		if _, err := tls.LoadX509KeyPair(os.Getenv(certificate), os.Getenv(key)); err != nil {
			errs = append(errs, fmt.Errorf("%s and %s: want the PEM files of a certificate and its key: %w", certificate, key, err))
		}
	}
	if signal == "METRICS" {
		errs = append(errs,
			check(otlpPrefix+"METRICS_TEMPORALITY_PREFERENCE", oneOf("cumulative", "delta", "lowmemory")),
			check(otlpPrefix+"METRICS_DEFAULT_HISTOGRAM_AGGREGATION", oneOf("explicit_bucket_histogram", "base2_exponential_bucket_histogram")))
	}
	return errors.Join(errs...)
}

func oneOf(known ...string) func(string) error {
	return func(value string) error {
		if !slices.Contains(known, strings.ToLower(value)) {
			return fmt.Errorf("want %s, got %q", strings.Join(known, " or "), value)
		}
		return nil
	}
}

var isBool = oneOf("true", "false")

func isNumberOf(unit string) func(string) error {
	return func(value string) error {
		if _, err := strconv.ParseUint(value, 10, 31); err != nil {
			return fmt.Errorf("want a whole number of %s, got %q", unit, value)
		}
		return nil
	}
}

// isText keeps out what would fail every Prometheus scrape.
func isText(value string) error {
	if !utf8.ValidString(value) {
		return errors.New("want valid UTF-8")
	}
	return nil
}

func isEscapedText(value string) error {
	if unescaped, err := url.PathUnescape(value); err == nil {
		value = unescaped
	}
	return isText(value)
}

func isEndpoint(grpc bool) func(string) error {
	return func(value string) error {
		u, err := url.Parse(value)
		if err == nil && (grpc && u.Scheme == "unix" || (u.Scheme == "http" || u.Scheme == "https") && u.Hostname() != "") {
			return nil
		}
		return errors.New("want a URL that starts with http:// or https://, such as http://collector:4318")
	}
}

func isHeaderList(value string) error {
	for i, pair := range strings.Split(value, ",") {
		name, escaped, found := strings.Cut(pair, "=")
		text, err := url.PathUnescape(strings.TrimSpace(escaped))
		if !found || err != nil || !httpguts.ValidHeaderFieldName(strings.TrimSpace(name)) || !httpguts.ValidHeaderFieldValue(text) {
			return fmt.Errorf("entry %d is not name=value with a percent-encoded value", i+1)
		}
	}
	return nil
}

func isCertificateFile(path string) error {
	pem, err := os.ReadFile(path) //nolint:gosec // The operator names the file.
	if err == nil && !x509.NewCertPool().AppendCertsFromPEM(pem) {
		return fmt.Errorf("%s holds no PEM certificate", path)
	}
	return err
}
