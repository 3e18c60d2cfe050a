package otelwebhook

import (
	"fmt"
	"maps"
	"strings"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/log"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
)

// Type is the type of a webhook. The API server does not send it.
type Type int

// The types of webhook.
const (
	// Validating is a webhook of a ValidatingWebhookConfiguration.
	Validating Type = iota + 1
	// Mutating is a webhook of a MutatingWebhookConfiguration.
	Mutating
)

// Option configures the middleware. One with a bad value is reported to
// [otel.Handle] and has no effect.
type Option interface{ apply(*config) }

type optionFunc func(*config)

func (f optionFunc) apply(c *config) { f(c) }

type config struct {
	policy
	name           string
	namesByPath    map[string]string
	tracerProvider trace.TracerProvider
	meterProvider  metric.MeterProvider
	loggerProvider log.LoggerProvider
	propagators    propagation.TextMapPropagator
}

// policy is the part of the configuration that can differ from hook to hook.
type policy struct {
	webhookType Type
	messages    bool
	userNames   bool
}

func newConfig(opts []Option) config {
	c := config{
		tracerProvider: otel.GetTracerProvider(),
		meterProvider:  otel.GetMeterProvider(),
		loggerProvider: otel.GetLoggerProvider(),
		propagators:    propagation.TraceContext{},
	}
	for _, opt := range opts {
		if opt != nil {
			opt.apply(&c)
		}
	}
	return c
}

// WithName names the webhook. The best name is the one in its webhook
// configuration, which the API server's own metrics use. The default is the
// route, else the request's path.
//
// The series of a named webhook that alerts use exist at zero from the start.
func WithName(name string) Option {
	return optionFunc(func(c *config) { c.name = name })
}

// WithNamesByPath does what [WithName] does for each hook of a whole mux or a
// [WrapServer]. The keys are request paths, and a match wins over WithName.
func WithNamesByPath(names map[string]string) Option {
	return optionFunc(func(c *config) {
		c.namesByPath = maps.Clone(names)
		for path, name := range names {
			if !strings.HasPrefix(path, "/") || name == "" {
				otel.Handle(fmt.Errorf("otelwebhook: WithNamesByPath: want a path with a leading slash and a name, got %q: %q", path, name))
				delete(c.namesByPath, path)
			}
		}
	})
}

// WithType states the webhook's type. The API server refuses or ignores a patch
// from a validating webhook. By default a patch is permitted.
func WithType(t Type) Option {
	return optionFunc(func(c *config) {
		if t != Validating && t != Mutating {
			otel.Handle(fmt.Errorf("otelwebhook: WithType: want Validating or Mutating, got %d", t))
			return
		}
		c.webhookType = t
	})
}

// WithMessages adds denial messages, free-text reasons, warnings and panic values
// to spans and events. Such text often quotes the object, which may be a Secret.
func WithMessages() Option {
	return optionFunc(func(c *config) { c.messages = true })
}

// WithUserNames adds people's user names to spans and events. By default only
// names that start with "system:" are recorded.
func WithUserNames() Option {
	return optionFunc(func(c *config) { c.userNames = true })
}

// WithTracerProvider sets the source of spans. The default, also for nil, is the
// global provider.
func WithTracerProvider(provider trace.TracerProvider) Option {
	return optionFunc(func(c *config) {
		if provider != nil {
			c.tracerProvider = provider
		}
	})
}

// WithMeterProvider sets the source of metrics. The default, also for nil, is the
// global provider.
func WithMeterProvider(provider metric.MeterProvider) Option {
	return optionFunc(func(c *config) {
		if provider != nil {
			c.meterProvider = provider
		}
	})
}

// WithLoggerProvider sets the source of events. The default, also for nil, is the
// global provider.
func WithLoggerProvider(provider log.LoggerProvider) Option {
	return optionFunc(func(c *config) {
		if provider != nil {
			c.loggerProvider = provider
		}
	})
}

// WithPropagators sets how the caller's trace is read from the request. The
// default, also for nil, is W3C trace context alone, not the global propagator:
// the API server sends nothing else of its own, and passes on any user's baggage.
func WithPropagators(propagators propagation.TextMapPropagator) Option {
	return optionFunc(func(c *config) {
		if propagators != nil {
			c.propagators = propagators
		}
	})
}
