package semconv

import "go.opentelemetry.io/otel/attribute"

// Attributes of metrics, spans and events.
const (
	// WebhookNameKey (string) is the webhook's configured name, else its route,
	// else the request's path.
	WebhookNameKey = attribute.Key("admission.webhook.name")
	// OutcomeKey (string) is what the API server concludes from the call.
	OutcomeKey = attribute.Key("admission.outcome")
	// ErrorTypeKey (string) is why the call failed, or [ErrorTypeHandlerError]
	// on a denial.
	ErrorTypeKey = attribute.Key("error.type")
	// AllowedKey (bool) is response.allowed. It is present whenever the answer
	// can be decoded, even if the API server discards that answer.
	AllowedKey = attribute.Key("admission.allowed")
	// CodeKey (int) is response.status.code. It is [CodeUnset] if the answer has
	// none, and [CodeOutOfRange] outside 100-599.
	CodeKey = attribute.Key("admission.code")
	// ReasonKey (string) is response.status.reason if that is one CamelCase word
	// of up to 64 letters, [Other] for any other text, and absent if empty.
	ReasonKey = attribute.Key("admission.reason")
	// OperationKey (string) is request.operation.
	OperationKey = attribute.Key("admission.operation")
	// ResourceKey (string) is request.resource as kubectl writes it, such as
	// "pods" or "deployments.apps".
	ResourceKey = attribute.Key("admission.resource")
	// SubresourceKey (string) is request.subResource, absent if empty.
	SubresourceKey = attribute.Key("admission.subresource")
	// DryRunKey (bool) is request.dryRun. The field follows both objects, and
	// the attribute is absent if the handler never read that far.
	DryRunKey = attribute.Key("admission.dry_run")
	// MutatedKey (bool) is true if the request was allowed with a patch of one
	// operation or more.
	MutatedKey = attribute.Key("admission.mutated")
)

// Attributes of spans and events only: their values are unbounded.
const (
	// RequestUIDKey (string) identifies the call, not the object. It equals the
	// UID attribute of the API server's span.
	RequestUIDKey = attribute.Key("admission.request.uid")
	// ObjectAPIVersionKey (string) is the group and version of request.kind.
	ObjectAPIVersionKey = attribute.Key("admission.object.api_version")
	// ObjectKindKey (string) is the kind of request.kind.
	ObjectKindKey = attribute.Key("admission.object.kind")
	// ObjectNameKey (string) is request.name, absent if empty.
	ObjectNameKey = attribute.Key("admission.object.name")
	// ObjectNamespaceKey (string) is request.namespace, absent if empty. It is
	// not k8s.namespace.name, which is the namespace of the webhook's own pod.
	ObjectNamespaceKey = attribute.Key("admission.object.namespace")
	// ObjectGenerateNameKey (string) is metadata.generateName of an object that
	// has no name yet. No other value is taken from inside an object.
	ObjectGenerateNameKey = attribute.Key("admission.object.generate_name")
	// ClientCodeKey (int) is the HTTP status that the API client receives for a
	// denial.
	ClientCodeKey = attribute.Key("admission.client_code")
	// TimeoutKey (double) is the budget in seconds that the API server states
	// in the timeout query parameter.
	TimeoutKey = attribute.Key("admission.timeout")
	// RequestReadDurationKey (double) is the time in seconds spent waiting for
	// the request's body.
	RequestReadDurationKey = attribute.Key("admission.request.read_duration")
	// PatchOperationCountKey (int) is the length of the patch, absent if zero.
	PatchOperationCountKey = attribute.Key("admission.patch.operation_count")
	// WarningCountKey (int) is the number of warnings, absent if zero.
	WarningCountKey = attribute.Key("admission.warning_count")
	// UserNameKey (string) is request.userInfo.username. Names that do not start
	// with "system:" are opt-in.
	UserNameKey = attribute.Key("user.name")
	// MessageKey (string, opt-in) is a panic's value, else a denial's message,
	// else its free-text reason.
	MessageKey = attribute.Key("admission.message")
	// ReasonTextKey (string, opt-in) is the text of a reason that [ReasonKey]
	// reports as [Other].
	ReasonTextKey = attribute.Key("admission.reason_text")
	// WarningsKey (string[], opt-in) holds the first 32 warnings.
	WarningsKey = attribute.Key("admission.warnings")
)
