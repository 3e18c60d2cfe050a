package semconv

// The counter for drilling down. Its attributes are the webhook's name,
// operation, resource, subresource, dry run, outcome, allowed, code, reason,
// mutated and error type.
const (
	RequestsName        = "admission.webhook.requests"
	RequestsUnit        = "{request}"
	RequestsDescription = "Admission calls, by request, answer and what the API server concludes."
)

// The counter for alerts on denials. It counts every call but failed and
// unknown ones, by the webhook's name, allowed and code.
const (
	ResponsesName        = "admission.webhook.responses"
	ResponsesUnit        = "{response}"
	ResponsesDescription = "Admission answers that count, by what they say."
)

// The counter for alerts on failed calls, by the webhook's name and error type.
const (
	FailuresName        = "admission.webhook.failures"
	FailuresUnit        = "{failure}"
	FailuresDescription = "Admission calls that left the API server with no usable answer."
)

// The latency histogram. Its attributes are the webhook's name, operation,
// outcome, allowed, code and reason.
const (
	DurationName        = "admission.webhook.duration"
	DurationUnit        = "s"
	DurationDescription = "Time until the answer was complete or the API server gave up."
)

// The histogram of how near calls come to their timeout, by the webhook's name.
const (
	TimeoutUtilizationName        = "admission.webhook.timeout.utilization"
	TimeoutUtilizationUnit        = "1"
	TimeoutUtilizationDescription = "Duration of an admission call divided by its timeout."
)

// The up-down counter of running handlers, by the webhook's name. A stuck
// handler stays in it after its call has been counted as a timeout.
const (
	ActiveRequestsName        = "admission.webhook.active_requests"
	ActiveRequestsUnit        = "{request}"
	ActiveRequestsDescription = "Admission calls whose handler has not returned."
)

// DecisionEventName is the event emitted for each denied or failed call. It
// carries the span's admission attributes and its trace context.
const DecisionEventName = "admission.decision"

// DurationBuckets returns the advised bucket boundaries of [DurationName], in
// seconds. They have an edge at each usual timeout.
func DurationBuckets() []float64 {
	return []float64{0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2, 3, 5, 10, 15, 30}
}

// TimeoutUtilizationBuckets returns the advised bucket boundaries of
// [TimeoutUtilizationName].
func TimeoutUtilizationBuckets() []float64 {
	return []float64{0.001, 0.01, 0.05, 0.1, 0.25, 0.5, 0.8, 0.9, 1}
}
