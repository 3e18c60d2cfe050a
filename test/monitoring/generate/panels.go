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

func one(expr, legend string) []query { return []query{{expr: expr, legend: legend}} }

// counting is a graph of counts.
func counting(title, description string, queries []query) panel {
	return panel{title: title, unit: "short", description: description + " Each point counts the few minutes before it.", queries: queries}
}

func requests(by, matchers string) string { return count(by, ours("requests_total", matchers)) }

func rows() []row {
	const (
		unchecked = `, admission_failed_open="true", admission_dry_run!="true"`
		// The API server's own series, under the dashboard's choice of webhooks.
		chosen = `apiserver_admission_webhook_admission_duration_seconds_%s{name=~"$webhook"}`
	)
	handlerMean := rate(byName, ours("duration_seconds_sum", calls)) + " / (" + rate(byName, ours("duration_seconds_count", calls)) + " > 0)"
	apiServerMean := fmt.Sprintf(`sum by (%[1]s) (label_replace(%s / (%s > 0), "%[1]s", "$1", "name", "(.*)"))`,
		byName, rate("name", fmt.Sprintf(chosen, "sum")), rate("name", fmt.Sprintf(chosen, "count")))
	const byCode = byName + ", admission_reason, admission_code"
	// "sent" keeps apart the series that get the same code: PromQL refuses two with equal labels.
	withSent := fmt.Sprintf(`label_replace(%s, "sent", "$1", "admission_code", "(.*)")`, requests(byCode, denied))
	denialsByCode := fmt.Sprintf(`sum by (%s) (label_replace(%s, "admission_code", "400", "admission_code", "[123].."))`, byCode, withSent)

	return []row{
		{"Is it healthy?", []panel{
			{
				title: "Failed calls", unit: "percentunit", stat: true, alarm: 0.001,
				description: "Calls that left the API server without a usable answer.",
				queries:     one(share(failed), ""),
			},
			{
				title: "Handler errors", unit: "percentunit", stat: true, alarm: 0.001,
				description: "Answers with a code of 500 or more. Such a denial blocks the write under either failure policy.",
				queries:     one(share(`, error_type="handler_error"`), ""),
			},
			{
				title: "Denied calls", unit: "percentunit", stat: true, alarm: 0.5,
				description: "Denials that the API server accepted.",
				queries:     one(share(denied), ""),
			},
			{
				title: "Unchecked writes", unit: "short", stat: true, alarm: 1,
				description: "Writes that went on without a decision. It needs the registry, and leaves out calls that never arrived: see the next row.",
				queries:     one(total(ours("requests_total", unchecked)), ""),
			},
			counting("Calls by outcome", "What the API server concluded.", one(requests("admission_outcome", ""), "{{admission_outcome}}")),
		}},
		{"Every webhook in the cluster, as the API server sees it", []panel{
			{
				title: "Which is slow?", unit: "s", description: "The 99th percentile, with connecting and sending.",
				queries: one("histogram_quantile(0.99, "+rate("name, le", "apiserver_admission_webhook_admission_duration_seconds_bucket")+")", "{{name}}"),
			},
			counting("Which is failing?", "These include calls that never reached the webhook.", []query{
				{expr: count("name", theirs("fail_open_count", "")), legend: "{{name}} failed open"},
				{expr: count("name", theirs("rejection_count", `, error_type="calling_webhook_error"`)), legend: "{{name}} failed closed"},
			}),
			counting("Which is breaking writes?", "Patches that do not apply. The client's error names no webhook.",
				one(count("name", theirs("rejection_count", `, error_type="apiserver_internal_error"`)), "{{name}}")),
		}},
		{"What fails?", []panel{
			counting("Failures by error type", "The runbook has an entry for each type.",
				one(count(byName+", error_type", ours("failures_total", ""))+" > 0", name+" {{error_type}}")),
			counting("Unchecked writes by resource", "The admission.decision events name each object.",
				one(requests(byName+", admission_resource", unchecked), name+" {{admission_resource}}")),
			counting("Discarded denials", "The handler denied, but the call failed. Under failurePolicy Ignore these objects may have been stored.",
				one(requests(byName+", error_type", failed+`, admission_allowed="false"`), name+" {{error_type}}")),
		}},
		{"What is denied, and why?", []panel{
			counting("Denials by reason and code", "The code is the one that the client gets. _OTHER is a reason that is not one CamelCase word.",
				one(denialsByCode, name+" {{admission_code}} {{admission_reason}}")),
			counting("Denials by resource", "The admission.decision events name each object.",
				one(requests("admission_operation, admission_resource", denied), "{{admission_operation}} {{admission_resource}}")),
			counting("Denials by namespace and rule", "It needs WithNamespaceLabel and SetRule.",
				one(requests("admission_object_namespace, admission_rule", denied), "{{admission_object_namespace}} {{admission_rule}}")),
			counting("Allowed with a warning", "What a policy that only warns would block.",
				one(requests(byName+", admission_object_namespace, admission_rule", `, admission_warned="true"`), name+" {{admission_object_namespace}} {{admission_rule}}")),
		}},
		{"How near the timeout is it?", []panel{
			{
				title: "Share of the timeout used", unit: "percentunit",
				description: "With the time in the queue. At 100% the API server gives up.",
				queries:     []query{quantile(0.99, "timeout_utilization")},
			},
			{
				title: "Duration", unit: "s",
				description: "From the request's header to the end of the answer. Exemplars lead to traces.",
				queries:     []query{quantile(0.5, "duration_seconds"), quantile(0.99, "duration_seconds")},
			},
			{
				title: "Running handlers", unit: "short",
				description: "An abandoned one runs on after its call has ended.",
				queries: []query{
					{expr: fmt.Sprintf("sum by (%s) (%s)", byName, ours("active_requests", "")), legend: name},
					{expr: fmt.Sprintf("sum by (%s) (%s)", byName, ours("abandoned_requests", "")), legend: name + " abandoned"},
				},
			},
		}},
		{"Is it the network, the queue or the handler?", []panel{
			{
				title: "Mean time in the webhook", unit: "s",
				description: "Includes waiting for the request's body.",
				queries:     one(handlerMean, name),
			},
			{
				title: "Time in the queue", unit: "s",
				description: "How long requests had been on the host before their handler began. Over 10 ms, the process is short of CPU.",
				queries:     []query{quantile(0.99, "queue_duration_seconds")},
			},
			{
				title: "Mean time between API server and webhook", unit: "s",
				description: "The API server's mean minus the webhook's: encoding, TLS, the network and the queue. It needs the webhook named as in its configuration.",
				queries:     one(apiServerMean+" - "+handlerMean, name),
			},
		}},
		{"Will the certificate do?", []panel{
			{
				title: "Time until it expires", unit: "s",
				description: "Of the certificate that is being served. A sawtooth is renewal.",
				queries:     one(`min by (job, instance) (admission_webhook_certificate_expiration_seconds{job=~"$job"}) - time()`, "{{job}} {{instance}}"),
			},
			{
				title: "Trusted by the API server", unit: "bool_yes_no",
				description: "By the worst replica. Its log says why not.",
				queries:     one(fmt.Sprintf("min by (%s) (%s)", byName, ours("certificate_trusted", "")), name),
			},
			counting("Failed handshakes", "connection_closed is mostly TCP probes.",
				one(count("job, error_type", `admission_webhook_handshake_failures_total{job=~"$job"}`), "{{job}} {{error_type}}")),
		}},
		{"Which version began it?", []panel{
			{
				title: "Instances by version", unit: "short",
				description: "service.version, which defaults to the build's.",
				queries:     one("count by (service_version) ("+versions+")", "{{service_version}}"),
			},
			counting("Errors by version", "Failed calls and handler errors.", one(byVersion(`, error_type!=""`), "{{service_version}}")),
			counting("Denials by version", "A step at a rollout is a changed rule.", one(byVersion(denied), "{{service_version}}")),
		}},
	}
}
