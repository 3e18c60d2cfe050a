// Package env reads the OTEL_* variables. A bad value gets one warning, and counts as unset.
//
// The SDK and the OTLP exporters read the environment too. They differ in what they trim,
// and answer a value that they cannot parse with a default, which for an endpoint is
// localhost. So what is checked here is handed to them as options, which win.
package env

import (
	"log/slog"
	"os"
	"strconv"
	"strings"
	"time"
)

// Variables reads the environment for one Setup.
type Variables struct {
	rejected map[string]bool // those that lost some or all of their value
	warned   map[string]bool
}

// A cleaner returns what is valid of a variable's value, which may be nothing, and
// says what was wrong with the rest. No error quotes an endpoint or a header,
// since those carry credentials.
type cleaner func(value string) (string, error)

// New returns Variables that have warned of nothing yet.
func New() *Variables { return &Variables{rejected: map[string]bool{}, warned: map[string]bool{}} }

// read returns what is valid of a variable.
func (v *Variables) read(name string, clean cleaner) string {
	value := strings.TrimSpace(os.Getenv(name))
	if value == "" {
		return ""
	}
	value, err := clean(value)
	if err != nil {
		v.rejected[name] = true
		v.Warn(name, err)
	}
	return value
}

// readInt returns fallback unless the variable has a valid number.
func (v *Variables) readInt(name string, clean cleaner, fallback int) int {
	return intOr(v.read(name, clean), fallback)
}

func intOr(text string, fallback int) int {
	if n, err := strconv.Atoi(text); err == nil {
		return n
	}
	return fallback
}

// duration takes milliseconds. Zero means no limit, which the SDK has no value for.
func duration(milliseconds int) time.Duration {
	if milliseconds == 0 {
		milliseconds = maxMilliseconds
	}
	return time.Duration(milliseconds) * time.Millisecond
}

// Warn logs what is wrong with a variable, unless it has done so before.
func (v *Variables) Warn(name string, why error) {
	if !v.warned[name] {
		v.warned[name] = true
		slog.Warn("otelwebhook: bad value in the environment", "variable", name, "error", why)
	}
}
