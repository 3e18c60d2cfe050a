package env

import (
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/http/httpguts"
)

func anything(value string) (string, error) { return value, nil }

func oneOf(known ...string) cleaner {
	return func(value string) (string, error) {
		if lower := strings.ToLower(value); slices.Contains(known, lower) {
			return lower, nil
		}
		return "", fmt.Errorf("ignored %q: want %s", value, strings.Join(known, ", "))
	}
}

var boolean = oneOf("true", "false")

// listOf forgives case, spaces and stray commas, and keeps the valid names.
func listOf(entry cleaner) cleaner {
	return func(value string) (string, error) {
		var valid []string
		var errs []error
		for name := range strings.FieldsSeq(strings.ReplaceAll(strings.ToLower(value), ",", " ")) {
			if _, err := entry(name); err != nil {
				errs = append(errs, err)
			} else if !slices.Contains(valid, name) {
				valid = append(valid, name)
			}
		}
		if len(valid) > 1 && slices.Contains(valid, none) {
			valid = slices.DeleteFunc(valid, func(name string) bool { return name == none })
			errs = append(errs, errors.New(`ignored "none" beside other entries`))
		}
		return strings.Join(valid, ","), errors.Join(errs...)
	}
}

func number(unit string, least, most int) cleaner {
	return func(value string) (string, error) {
		n, err := strconv.Atoi(value)
		if err != nil || n < least || n > most {
			return "", fmt.Errorf("ignored %q: want %s, as a whole number from %d to %d", value, unit, least, most)
		}
		return strconv.Itoa(n), nil
	}
}

func ratio(value string) (string, error) {
	n, err := strconv.ParseFloat(value, 64)
	if valid := n >= 0 && n <= 1; err != nil || !valid {
		return "", fmt.Errorf("ignored %q: want a number from 0 to 1", value)
	}
	return value, nil
}

// text keeps out what would fail every Prometheus scrape.
func text(value string) (string, error) {
	if !utf8.ValidString(value) {
		return "", errors.New("ignored: want valid UTF-8")
	}
	return value, nil
}

// pairs cleans a list of name=value with percent-encoded values. Empty entries are
// what a template leaves of an unset part, and are no mistake.
func pairs(valid func(name, value string) bool) cleaner {
	return func(list string) (string, error) {
		var kept []string
		var errs []error
		for i, pair := range strings.Split(list, ",") {
			name, escaped, found := strings.Cut(pair, "=")
			name, escaped = strings.TrimSpace(name), strings.TrimSpace(escaped)
			value, err := url.PathUnescape(escaped)
			switch {
			case name == "" && !found:
			case name == "" || !found || err != nil || !valid(name, value):
				errs = append(errs, fmt.Errorf("entry %d is not name=value with a percent-encoded value", i+1))
			default:
				kept = append(kept, name+"="+escaped)
			}
		}
		return strings.Join(kept, ","), errors.Join(errs...)
	}
}

var (
	resourceAttributes = pairs(func(name, value string) bool { return utf8.ValidString(name) && utf8.ValidString(value) })
	headers            = pairs(func(name, value string) bool {
		return httpguts.ValidHeaderFieldName(name) && httpguts.ValidHeaderFieldValue(value)
	})
)

// endpoint takes what any protocol does. It turns host:port into a gRPC target,
// because the exporters cannot parse it when the host is an IP address.
func endpoint(value string) (string, error) {
	if host, port, err := net.SplitHostPort(value); err == nil && host != "" && !strings.ContainsAny(host, "@/ ") {
		if _, err := strconv.ParseUint(port, 10, 16); err == nil {
			return "dns:///" + value, nil
		}
	}
	u, err := url.Parse(value)
	if isHTTP(value) || err == nil && slices.Contains([]string{"dns", "passthrough", "unix", "unix-abstract"}, u.Scheme) && len(u.Path+u.Opaque) > 1 {
		return value, nil
	}
	return "", errors.New("want a URL such as http://collector:4318, or for gRPC also host:port or a dns or unix target")
}

func isHTTP(endpoint string) bool {
	u, err := url.Parse(endpoint)
	return err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Hostname() != ""
}

// certificateFile returns the content, not the path.
func certificateFile(path string) (string, error) {
	pem, err := os.ReadFile(path) //nolint:gosec // The operator names the file.
	if err != nil {
		return "", errors.Unwrap(err) // Without the path, which may be a pasted key.
	}
	if !x509.NewCertPool().AppendCertsFromPEM(pem) {
		return "", errors.New("the file holds no PEM certificate")
	}
	return string(pem), nil
}
