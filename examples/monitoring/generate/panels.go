package main

import "fmt"

// row is one question of the person on call, and the panels that answer it.
type row struct {
	question string
	panels   []panel
}

type panel struct {
	title, description, unit string
	queries                  []query
	// A stat panel shows one number, which is red from alarm on.
	stat  bool
	alarm float64
}

type query struct {
	expr, legend string
	exemplars    bool
}

const (
	// Grafana escapes the values of multi-value variables for a regular expression.
	selected = `job=~"$job", admission_webhook_name=~"$webhook"`
	byName   = "admission_webhook_name"
	name     = "{{admission_webhook_name}}"

	calls  = `, admission_outcome!="invalid_request"`
	denied = `, admission_outcome="denied"`
	failed = `, admission_outcome="failed"`
)

// rate is the rate of admission_webhook_<metric>, summed by some labels.
func rate(by, metric, matchers string) string {
	return fmt.Sprintf(`sum by (%s) (rate(admission_webhook_%s{%s%s}[$__rate_interval]))`, by, metric, selected, matchers)
}

// share is the part of all calls in the dashboard's time range that match.
func share(matchers string) string {
	const total = `sum(increase(admission_webhook_requests_total{%s%s}[$__range]))`
	return fmt.Sprintf("("+total+" or vector(0)) / ("+total+" > 0)", selected, matchers, selected, calls)
}

func quantile(q float64, histogram string) query {
	return query{
		expr:      fmt.Sprintf("histogram_quantile(%g, %s)", q, rate(byName+", le", histogram+"_bucket", "")),
		legend:    fmt.Sprintf("%s p%g", name, 100*q),
		exemplars: true,
	}
}

// apiServer is the rate of apiserver_admission_webhook_<metric>, under our name label.
func apiServer(metric, matchers string) string {
	return fmt.Sprintf(`sum by (%s) (label_replace(rate(apiserver_admission_webhook_%s{name=~"$webhook"%s}[$__rate_interval]), "%[1]s", "$1", "name", "(.*)"))`,
		byName, metric, matchers)
}

// byVersion is the rate of matching calls for each version of the program. topk
// keeps the join unique while an instance has two versions, just after a restart.
func byVersion(matchers string) string {
	return fmt.Sprintf(`sum by (service_version) (%s * on (job, instance) group_left (service_version) topk by (job, instance) (1, %s))`,
		rate("job, instance", "requests_total", matchers), versions)
}

const versions = `group by (job, instance, service_version) (target_info{job=~"$job"})`

func one(expr, legend string) []query { return []query{{expr: expr, legend: legend}} }

func rows() []row {
	handlerMean := rate(byName, "duration_seconds_sum", calls) + " / (" + rate(byName, "duration_seconds_count", calls) + " > 0)"
	apiServerMean := apiServer("admission_duration_seconds_sum", "") + " / (" + apiServer("admission_duration_seconds_count", "") + " > 0)"
	const needsName = " Needs the API server's metrics, and the webhook named as in its configuration."

	return []row{
		{"Is it healthy?", []panel{
			{
				title: "Failed calls", unit: "percentunit", stat: true, alarm: 0.001,
				description: "Calls that left the API server without a usable answer, except those that their client canceled.",
				queries:     one(share(failed+`, error_type!="canceled"`), ""),
			},
			{
				title: "Handler errors", unit: "percentunit", stat: true, alarm: 0.001,
				description: "Denials with a code of 500 or more. They block the write under either failure policy.",
				queries:     one(share(`, error_type="handler_error"`), ""),
			},
			{
				title: "Denied calls", unit: "percentunit", stat: true, alarm: 0.5,
				description: "Denials that the API server accepted.",
				queries:     one(share(denied), ""),
			},
			{
				title: "Calls by outcome", unit: "reqps",
				description: "What the API server concluded.",
				queries:     one(rate("admission_outcome", "requests_total", ""), "{{admission_outcome}}"),
			},
		}},
		{"What is denied, and why?", []panel{
			{
				title: "Denials by reason and code", unit: "reqps",
				description: "_OTHER is a reason that is not one CamelCase word.",
				queries:     one(rate(byName+", admission_reason, admission_code", "requests_total", denied), name+" {{admission_code}} {{admission_reason}}"),
			},
			{
				title: "Denials by resource", unit: "reqps",
				description: "The admission.decision events name each object.",
				queries:     one(rate("admission_operation, admission_resource", "requests_total", denied), "{{admission_operation}} {{admission_resource}}"),
			},
		}},
		{"What fails?", []panel{
			{
				title: "Failures by error type", unit: "reqps",
				description: "The runbook has an entry for each type.",
				queries:     one(rate(byName+", error_type", "failures_total", "")+" > 0", name+" {{error_type}}"),
			},
			{
				title: "Discarded denials", unit: "reqps",
				description: "The handler denied, but the call failed. Under failurePolicy Ignore these objects were stored.",
				queries:     one(rate(byName+", error_type", "requests_total", failed+`, admission_allowed="false", error_type!="canceled"`), name+" {{error_type}}"),
			},
			{
				title: "Failures as the API server counts them", unit: "reqps",
				description: "These include calls that never reached the webhook." + needsName,
				queries: []query{
					{expr: apiServer("fail_open_count", ""), legend: name + " failed open"},
					{expr: apiServer("rejection_count", `, error_type="calling_webhook_error"`), legend: name + " failed closed"},
				},
			},
		}},
		{"How near the timeout is it?", []panel{
			{
				title: "Share of the timeout used", unit: "percentunit",
				description: "At 100% the API server gives up.",
				queries:     []query{quantile(0.99, "timeout_utilization")},
			},
			{
				title: "Duration", unit: "s",
				description: "From the request's header to the end of the answer. Exemplars lead to traces.",
				queries:     []query{quantile(0.5, "duration_seconds"), quantile(0.99, "duration_seconds")},
			},
			{
				title: "Running handlers", unit: "short",
				description: "A floor that only rises is handlers that never return.",
				queries:     one(fmt.Sprintf("sum by (%s) (admission_webhook_active_requests{%s})", byName, selected), name),
			},
		}},
		{"Is it the network or the handler?", []panel{
			{
				title: "Mean time in the webhook", unit: "s",
				description: "Includes waiting for the request's body.",
				queries:     one(handlerMean, name),
			},
			{
				title: "Mean time between API server and webhook", unit: "s",
				description: "The API server's mean minus the webhook's: encoding, TLS, the network and any proxy." + needsName,
				queries:     one(apiServerMean+" - "+handlerMean, name),
			},
		}},
		{"Which version began it?", []panel{
			{
				title: "Instances by version", unit: "short",
				description: "service.version, which defaults to the build's.",
				queries:     one("count by (service_version) ("+versions+")", "{{service_version}}"),
			},
			{
				title: "Errors by version", unit: "reqps",
				description: "Failed calls and handler errors, except canceled calls.",
				queries:     one(byVersion(`, error_type!~"|canceled"`), "{{service_version}}"),
			},
			{
				title: "Denials by version", unit: "reqps",
				description: "A step at a rollout is a changed rule.",
				queries:     one(byVersion(denied), "{{service_version}}"),
			},
		}},
	}
}
