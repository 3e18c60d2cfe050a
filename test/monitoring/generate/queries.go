package main

import "fmt"

const (
	// Grafana escapes the values of multi-value variables for a regular expression.
	inClusters = `cluster=~"$cluster"`
	inJobs     = inClusters + `, job=~"$job"`
	selected   = inJobs + `, admission_webhook_name=~"$webhook"`
	byName     = "admission_webhook_name"
	name       = "{{admission_webhook_name}}"

	calls  = `, admission_outcome!="invalid_request"`
	denied = `, admission_outcome="denied"`
	gotIn  = `, admission_failed_open="true", admission_dry_run!="true"`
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
	return fmt.Sprintf(`{__name__=~"apiserver_admission_webhook_%s(_total)?", %s%s}`, metric, inClusters, matchers)
}

// added is what each series has counted in a window. increase() misses a series that
// appears at 1, and estimates the rest, so it is left only those that were reset.
func added(selector, window string) string {
	return fmt.Sprintf("(increase(%[1]s[%[2]s]) and resets(%[1]s[%[2]s]) > 0"+
		" or last_over_time(%[1]s[%[2]s]) - last_over_time(%[1]s[1h] offset %[2]s) >= 0"+
		" or last_over_time(%[1]s[%[2]s]))", selector, window)
}

// addedAtAPIServer is added for a series that may be that of several API servers at one
// address. That one keeps falling, and only a new high counts.
func addedAtAPIServer(selector, window string) string {
	return fmt.Sprintf("((clamp_min(max_over_time(%[1]s[%[2]s]) - max_over_time(%[1]s[6h] offset %[2]s), 0) and resets(%[1]s[6h]) >= 2 or %[3]s) > 0)",
		selector, window, added(selector, window))
}

// countAtAPIServer is count for the API server's series.
func countAtAPIServer(by, selector string) string {
	return fmt.Sprintf("sum by (%s) %s", by, addedAtAPIServer(selector, lately))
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
	return fmt.Sprintf(`sum by (service_version) (%s * on (cluster, job, instance) group_left (service_version) topk by (cluster, job, instance) (1, %s))`,
		count("cluster, job, instance", ours("requests_total", matchers)), versions)
}

const versions = `group by (cluster, job, instance, service_version) (target_info{` + inJobs + `})`

// renamed copies a label.
func renamed(expr, from, to string) string {
	return fmt.Sprintf(`label_replace(%s, %q, "$1", %q, "(.*)")`, expr, to, from)
}

// uncheckedWrites takes each webhook's count from the API server, if that has one.
func uncheckedWrites() string {
	return fmt.Sprintf("sum(sum by (cluster, name) %s or sum by (cluster, name) (%s)) or vector(0)",
		addedAtAPIServer(theirs("fail_open_count", `, name=~"$webhook"`), inRange), renamed(added(ours("requests_total", gotIn), inRange), byName, "name"))
}

// budgetLeft has the alerts' objective, if they are loaded.
func budgetLeft() string {
	return fmt.Sprintf("1 - (%s + %s) / (%s > 0) / scalar(1 - (max(admission_webhook:objective:ratio) or vector(0.999)))",
		total(ours("failures_total", `, error_type!="canceled"`)), total(ours("requests_total", `, error_type="handler_error"`)), total(ours("requests_total", calls)))
}

// inventoryColumns have a row for each entry that the API server has called, or that is ours.
func inventoryColumns() []query {
	called := "apiserver_admission_webhook_request_total{" + inClusters + "}"
	entries := renamed("admission_webhook_entry_info{"+inClusters+"}", "admission_entry_name", "name")
	return []query{
		{legend: "Calls", unit: "short", expr: fmt.Sprintf("sum by (cluster, name, type) (%s or %s * 0)", addedAtAPIServer(called, inRange), called)},
		{legend: "Observed", unit: "bool_yes_no", expr: fmt.Sprintf("group by (cluster, name, policy) (%s) or on (cluster, name) 0 * group by (cluster, name) (%s)",
			renamed(entries, "admission_webhook_failure_policy", "policy"), called)},
		{legend: "Trusted", unit: "bool_yes_no", expr: fmt.Sprintf("min by (cluster, name) (%s)", renamed("admission_webhook_certificate_trusted{"+inClusters+"}", byName, "name"))},
		{legend: "Certificate ends in", unit: "s", expr: fmt.Sprintf(
			"min by (cluster, name) (%s * on (cluster, job, instance) group_left () min by (cluster, job, instance) (admission_webhook_certificate_expiration_seconds)) - time()", entries)},
	}
}
