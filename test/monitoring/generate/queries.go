package main

import "fmt"

const (
	// Grafana escapes the values of multi-value variables for a regular expression.
	selected = `job=~"$job", admission_webhook_name=~"$webhook"`
	byName   = "admission_webhook_name"
	name     = "{{admission_webhook_name}}"

	calls  = `, admission_outcome!="invalid_request"`
	denied = `, admission_outcome="denied"`
	failed = `, admission_outcome="failed"`

	// The windows of a graph's point, and of a single number.
	lately  = "$__rate_interval"
	inRange = "$__range"
)

// ours selects admission_webhook_<metric> of the chosen webhooks.
func ours(metric, matchers string) string {
	return fmt.Sprintf("admission_webhook_%s{%s%s}", metric, selected, matchers)
}

// theirs selects apiserver_admission_webhook_<metric> of every webhook. A counter's name
// ends in _total if it has come through OTLP.
func theirs(metric, matchers string) string {
	return fmt.Sprintf(`{__name__=~"apiserver_admission_webhook_%s(_total)?"%s}`, metric, matchers)
}

// added is what each series has counted in a window. increase() misses a series that
// appears at 1, and estimates the rest, so it is left only those that were reset.
func added(selector, window string) string {
	return fmt.Sprintf("(increase(%[1]s[%[2]s]) and resets(%[1]s[%[2]s]) > 0"+
		" or last_over_time(%[1]s[%[2]s]) - last_over_time(%[1]s[1h] offset %[2]s) >= 0"+
		" or last_over_time(%[1]s[%[2]s]))", selector, window)
}

// count is a graph of what a counter has lately counted, by some labels.
func count(by, selector string) string {
	return fmt.Sprintf("sum by (%s) %s", by, added(selector, lately))
}

// total is what a counter has counted in the dashboard's time range.
func total(selector string) string {
	return fmt.Sprintf("(sum%s or vector(0))", added(selector, inRange))
}

// share is the part of all calls in the dashboard's time range that match.
func share(matchers string) string {
	return fmt.Sprintf("%s / (%s > 0)", total(ours("requests_total", matchers)), total(ours("requests_total", calls)))
}

// rate's window holds five samples, even if there is only one a minute.
func rate(by, selector string) string { return fmt.Sprintf("sum by (%s) (rate(%s[5m]))", by, selector) }

func quantile(q float64, histogram string) query {
	return query{
		expr:      fmt.Sprintf("histogram_quantile(%g, %s)", q, rate(byName+", le", ours(histogram+"_bucket", ""))),
		legend:    fmt.Sprintf("%s p%g", name, 100*q),
		exemplars: true,
	}
}

// byVersion is a count of matching calls for each version of the program. topk
// keeps the join unique while an instance has two versions, just after a restart.
func byVersion(matchers string) string {
	return fmt.Sprintf(`sum by (service_version) (%s * on (job, instance) group_left (service_version) topk by (job, instance) (1, %s))`,
		count("job, instance", ours("requests_total", matchers)), versions)
}

const versions = `group by (job, instance, service_version) (target_info{job=~"$job"})`
