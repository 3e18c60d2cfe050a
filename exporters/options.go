package exporters

import "github.com/prometheus/client_golang/prometheus"

// Option configures [Setup].
type Option interface{ apply(*config) }

type optionFunc func(*config)

func (f optionFunc) apply(c *config) { f(c) }

type config struct {
	registerer          prometheus.Registerer
	keepDeniedAndFailed bool
}

// WithPrometheusRegisterer puts the metrics on a registry that the program already
// serves, such as controller-runtime's metrics.Registry. This is in addition to
// whatever OTEL_METRICS_EXPORTER selects. A nil registerer is ignored.
//
// Setup may be called again with the same registerer. Where both then have the
// same series, the later call's is served.
func WithPrometheusRegisterer(r prometheus.Registerer) Option {
	return optionFunc(func(c *config) { c.registerer = r })
}

// WithKeepDeniedAndFailed exports the span of every denied or failed call, even
// if OTEL_TRACES_SAMPLER drops it. To that end every admission call's span is
// recorded until its outcome is known. The program's other spans are sampled as
// before, so a kept span may lack its parent and its children.
func WithKeepDeniedAndFailed() Option {
	return optionFunc(func(c *config) { c.keepDeniedAndFailed = true })
}
