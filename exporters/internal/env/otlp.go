package env

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net/url"
	"os"
	"strings"
	"time"
)

const otlpPrefix = "OTEL_EXPORTER_OTLP_"

// OTLP are the settings of one signal's exporter.
type OTLP struct {
	GRPC, JSON bool
	// Endpoint is a gRPC target, or else the whole URL.
	Endpoint string
	TLS      *tls.Config // nil for plain text
	Headers  map[string]string
	Gzip     bool
	Timeout  time.Duration
}

// otlpVariables are the variables of one signal's exporter. Each setting has a
// general variable, and one of the signal's own that wins.
type otlpVariables struct {
	*Variables
	signal string
}

func (s otlpVariables) own(setting string) string { return otlpPrefix + s.signal + "_" + setting }

func isGiven(variable string) bool { return strings.TrimSpace(os.Getenv(variable)) != "" }

func (s otlpVariables) isSet(setting string) bool { return isGiven(s.variable(setting)) }

// variable returns the name of the variable that decides a setting.
func (s otlpVariables) variable(setting string) string {
	if isGiven(s.own(setting)) {
		return s.own(setting)
	}
	return otlpPrefix + setting
}

func (s otlpVariables) get(setting string, clean cleaner) string {
	general := s.read(otlpPrefix+setting, clean)
	return cmp.Or(s.read(s.own(setting), clean), general)
}

// otlp returns nil if going on without a bad value could send data to the wrong place,
// or without its credentials or protection.
func (s otlpVariables) otlp() *OTLP {
	protocol := s.get("PROTOCOL", oneOf("http/protobuf", "http/json", "grpc"))
	o := &OTLP{
		GRPC:    protocol == "grpc",
		JSON:    protocol == "http/json",
		Headers: decodePairs(s.get("HEADERS", headers)),
		Gzip:    s.get("COMPRESSION", oneOf("gzip", "none")) == "gzip",
		Timeout: duration(intOr(s.get("TIMEOUT", timeout), 10_000)),
	}
	insecure, target := s.get("INSECURE", boolean) == "true", s.get("ENDPOINT", endpoint)
	config, usable := s.tlsConfig()
	for _, setting := range []string{"ENDPOINT", "HEADERS", "CERTIFICATE"} {
		usable = usable && !s.rejected[s.variable(setting)]
	}
	if !usable {
		return nil
	}
	if target == "" {
		target = defaultEndpoint(o.GRPC, insecure)
	}
	u, _ := url.Parse(target)
	switch {
	case o.GRPC && isHTTP(target):
		o.Endpoint, insecure = u.Host, u.Scheme == "http"
	case o.GRPC:
		o.Endpoint = target
		insecure = insecure || strings.HasPrefix(u.Scheme, "unix")
	case !isHTTP(target):
		// Not rejected, because another signal may use the same variable with gRPC.
		s.Warn(s.variable("ENDPOINT"), errors.New("OTLP over HTTP needs a URL that starts with http:// or https://"))
		return nil
	case isGiven(s.own("ENDPOINT")):
		o.Endpoint, insecure = target, u.Scheme == "http"
	default:
		o.Endpoint, insecure = u.JoinPath("v1", strings.ToLower(s.signal)).String(), u.Scheme == "http"
	}
	if !insecure {
		o.TLS = config
	}
	return o
}

func defaultEndpoint(grpc, insecure bool) string {
	scheme, port := "https", "4318"
	if insecure {
		scheme = "http"
	}
	if grpc {
		port = "4317"
	}
	return scheme + "://localhost:" + port
}

func (s otlpVariables) tlsConfig() (config *tls.Config, usable bool) {
	config = &tls.Config{MinVersion: tls.VersionTLS12}
	if authorities := s.get("CERTIFICATE", certificateFile); authorities != "" {
		config.RootCAs = x509.NewCertPool()
		config.RootCAs.AppendCertsFromPEM([]byte(authorities))
	}
	// A certificate goes with the key of its own level.
	for _, prefix := range []string{otlpPrefix, s.own("")} {
		certificate, key := s.read(prefix+"CLIENT_CERTIFICATE", anything), s.read(prefix+"CLIENT_KEY", anything)
		if certificate == "" && key == "" {
			continue
		}
		pair, err := tls.LoadX509KeyPair(certificate, key)
		if err != nil { // It would quote a key that was pasted in place of a path.
			s.Warn(prefix+"CLIENT_CERTIFICATE and "+prefix+"CLIENT_KEY", errors.New("want the paths of a PEM certificate and of its key"))
			return nil, false
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, true
}

// decodePairs takes a list that has been cleaned by pairs.
func decodePairs(list string) map[string]string {
	decoded := map[string]string{}
	for pair := range strings.SplitSeq(list, ",") {
		if name, escaped, ok := strings.Cut(pair, "="); ok {
			decoded[name], _ = url.PathUnescape(escaped)
		}
	}
	return decoded
}
