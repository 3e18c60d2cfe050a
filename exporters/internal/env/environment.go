package env

import (
	"cmp"
	"errors"
	"log/slog"
	"math"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.opentelemetry.io/contrib/propagators/autoprop"
	"go.opentelemetry.io/otel/propagation"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
)

// Entries of an OTEL_<SIGNAL>_EXPORTER list.
const (
	otlp       = "otlp"
	console    = "console"
	prometheus = "prometheus"
	none       = "none"
)

// PrometheusVariables names the variables of the Prometheus port, for a warning.
const PrometheusVariables = "OTEL_EXPORTER_PROMETHEUS_HOST and OTEL_EXPORTER_PROMETHEUS_PORT"

const maxMilliseconds = math.MaxInt32

var (
	interval = number("milliseconds", 1, maxMilliseconds)
	timeout  = number("milliseconds", 0, maxMilliseconds)
	// The SDK allocates a queue whole, so a few digits too many would end the process.
	queueSize = number("items", 1, 1_000_000)
	limit     = number("a limit", -1, math.MaxInt32)
)

// Environment is what the variables say. autoexport is not used because it dials localhost
// when nothing is set, and takes no list.
type Environment struct {
	Traces, Metrics, Logs Signal
	Sampler               sdktrace.Sampler
	SpanLimits            sdktrace.SpanLimits
	// The limits on a log record's attributes.
	EventAttributes, EventValueLength int
	Spans, Events                     Batching
	MetricInterval, MetricTimeout     time.Duration
	PrometheusAddress                 string
	PrometheusPortSet                 bool
}

// Signal says where one signal goes.
type Signal struct {
	Variable            string // OTEL_<SIGNAL>_EXPORTER
	OTLP                *OTLP  // nil if it does not go there
	Console, Prometheus bool
	// Chosen is set if the user has said something about it, if only "none".
	Chosen bool
}

// Batching are the settings of a batch processor.
type Batching struct {
	Queue, Batch   int
	Delay, Timeout time.Duration
}

// Disabled reports whether the whole SDK is turned off.
func (v *Variables) Disabled() bool { return v.read("OTEL_SDK_DISABLED", boolean) == "true" }

// Read reads all but the propagators and whether the SDK is disabled.
func (v *Variables) Read() Environment {
	for _, name := range []string{"OTEL_CONFIG_FILE", "OTEL_EXPERIMENTAL_CONFIG_FILE"} {
		if v.read(name, anything) != "" {
			v.Warn(name, errors.New("the file is not read: use the other OTEL_* variables"))
		}
	}
	// The SDK takes the same of these as we would.
	v.read("OTEL_SERVICE_NAME", text)
	v.read("OTEL_RESOURCE_ATTRIBUTES", resourceAttributes)
	v.read("OTEL_METRICS_EXEMPLAR_FILTER", oneOf("trace_based", "always_on", "always_off"))
	v.read(otlpPrefix+"METRICS_TEMPORALITY_PREFERENCE", oneOf("cumulative", "delta", "lowmemory"))
	v.read(otlpPrefix+"METRICS_DEFAULT_HISTOGRAM_AGGREGATION", oneOf("explicit_bucket_histogram", "base2_exponential_bucket_histogram"))

	limitOf := func(name string, fallback int) int { return v.readInt("OTEL_"+name+"_LIMIT", limit, fallback) }
	count, length := limitOf("ATTRIBUTE_COUNT", sdktrace.DefaultAttributeCountLimit), limitOf("ATTRIBUTE_VALUE_LENGTH", sdktrace.DefaultAttributeValueLengthLimit)
	spanLimits := sdktrace.NewSpanLimits()
	spanLimits.AttributeCountLimit = limitOf("SPAN_ATTRIBUTE_COUNT", count)
	spanLimits.AttributeValueLengthLimit = limitOf("SPAN_ATTRIBUTE_VALUE_LENGTH", length)
	spanLimits.EventCountLimit = limitOf("SPAN_EVENT_COUNT", sdktrace.DefaultEventCountLimit)
	spanLimits.LinkCountLimit = limitOf("SPAN_LINK_COUNT", sdktrace.DefaultLinkCountLimit)
	spanLimits.AttributePerEventCountLimit = limitOf("EVENT_ATTRIBUTE_COUNT", count)
	spanLimits.AttributePerLinkCountLimit = limitOf("LINK_ATTRIBUTE_COUNT", count)

	// Unlike the specification's localhost, the default host can be scraped in a pod.
	host := strings.Trim(v.read("OTEL_EXPORTER_PROMETHEUS_HOST", anything), "[]")
	port := v.read("OTEL_EXPORTER_PROMETHEUS_PORT", number("a port", 0, math.MaxUint16))
	return Environment{
		Traces:            v.signal("TRACES", otlp, console, none),
		Metrics:           v.signal("METRICS", otlp, prometheus, console, none),
		Logs:              v.signal("LOGS", otlp, console, none),
		Sampler:           v.sampler(),
		SpanLimits:        spanLimits,
		EventAttributes:   limitOf("LOGRECORD_ATTRIBUTE_COUNT", count),
		EventValueLength:  limitOf("LOGRECORD_ATTRIBUTE_VALUE_LENGTH", length),
		Spans:             v.batching("OTEL_BSP_", 5000),
		Events:            v.batching("OTEL_BLRP_", 1000),
		MetricInterval:    duration(v.readInt("OTEL_METRIC_EXPORT_INTERVAL", interval, 60_000)),
		MetricTimeout:     duration(v.readInt("OTEL_METRIC_EXPORT_TIMEOUT", timeout, 30_000)),
		PrometheusAddress: net.JoinHostPort(host, cmp.Or(port, "9464")),
		PrometheusPortSet: port != "",
	}
}

// batching has the specification's defaults. delay is in milliseconds.
func (v *Variables) batching(prefix string, delay int) Batching {
	queue := v.readInt(prefix+"MAX_QUEUE_SIZE", queueSize, sdktrace.DefaultMaxQueueSize)
	return Batching{
		Queue:   queue,
		Batch:   min(v.readInt(prefix+"MAX_EXPORT_BATCH_SIZE", queueSize, sdktrace.DefaultMaxExportBatchSize), queue),
		Delay:   duration(v.readInt(prefix+"SCHEDULE_DELAY", interval, delay)),
		Timeout: duration(v.readInt(prefix+"EXPORT_TIMEOUT", timeout, sdktrace.DefaultExportTimeout)),
	}
}

// Propagator returns the propagators that are asked for.
func (v *Variables) Propagator() propagation.TextMapPropagator {
	names := v.read("OTEL_PROPAGATORS", listOf(func(name string) (string, error) {
		_, err := autoprop.TextMapPropagator(name)
		return name, err
	}))
	propagator, _ := autoprop.TextMapPropagator(strings.Split(cmp.Or(names, "tracecontext,baggage"), ",")...)
	return propagator
}

// sampler does what the SDK does with these variables, because the SDK does not
// hand its sampler out to be wrapped.
func (v *Variables) sampler() sdktrace.Sampler {
	name := v.read("OTEL_TRACES_SAMPLER", oneOf("always_on", "always_off", "traceidratio",
		"parentbased_always_on", "parentbased_always_off", "parentbased_traceidratio"))
	root, parentBased := strings.CutPrefix(name, "parentbased_")
	sampler := sdktrace.AlwaysSample()
	switch root {
	case "":
		// An API server with tracing on sends an unsampled parent for nearly every
		// call, which the SDK's default would follow.
		return sdktrace.ParentBased(sampler, sdktrace.WithRemoteParentNotSampled(sampler))
	case "always_off":
		sampler = sdktrace.NeverSample()
	case "traceidratio":
		share, _ := strconv.ParseFloat(cmp.Or(v.read("OTEL_TRACES_SAMPLER_ARG", ratio), "1"), 64)
		sampler = sdktrace.TraceIDRatioBased(share)
	}
	if parentBased {
		return sdktrace.ParentBased(sampler)
	}
	return sampler
}

func (v *Variables) signal(name string, known ...string) Signal {
	variable, settings := "OTEL_"+name+"_EXPORTER", otlpVariables{v, name}
	list := v.read(variable, listOf(oneOf(known...)))
	if list == "" && settings.isSet("ENDPOINT") {
		list = otlp
	}
	exporters := strings.Split(list, ",")
	s := Signal{
		Variable:   variable,
		Console:    slices.Contains(exporters, console),
		Prometheus: slices.Contains(exporters, prometheus),
		Chosen:     list != "",
	}
	if slices.Contains(exporters, otlp) {
		s.OTLP = settings.otlp()
		if s.OTLP == nil {
			slog.Warn("otelwebhook: OTLP export is off until the value is corrected", "signal", strings.ToLower(name))
		}
	}
	return s
}
