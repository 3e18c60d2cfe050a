package semconv

// Other stands for a string outside an attribute's known or permitted set.
const Other = "_OTHER"

// Values of [CodeKey] that stand in for what the answer says.
const (
	// CodeUnset is the code of an answer that states none.
	CodeUnset = 200
	// CodeOutOfRange is the code of an answer that states one outside 100-599.
	CodeOutOfRange = 600
)

// Values of [OutcomeKey].
var (
	// OutcomeAllowed is a valid answer that admits the request.
	OutcomeAllowed = OutcomeKey.String("allowed")
	// OutcomeDenied is a valid answer that rejects the request, whatever the
	// failure policy.
	OutcomeDenied = OutcomeKey.String("denied")
	// OutcomeFailed is a call that leaves the API server with no usable answer.
	// [ErrorTypeKey] says why. The failure policy is not on the wire, so this
	// does not tell whether the object was stored.
	OutcomeFailed = OutcomeKey.String("failed")
	// OutcomeInvalidRequest is a caller that sent no AdmissionReview but was
	// answered with one.
	OutcomeInvalidRequest = OutcomeKey.String("invalid_request")
	// OutcomeUnknown is an answer that passed through unread, because it is
	// over the size limit or the handler hijacked the connection.
	OutcomeUnknown = OutcomeKey.String("unknown")
)

// Values of [ErrorTypeKey].
var (
	// ErrorTypeTimeout is a call whose time ran out before the answer was sent.
	ErrorTypeTimeout = ErrorTypeKey.String("timeout")
	// ErrorTypeCanceled is a caller that left before its time ran out.
	ErrorTypeCanceled = ErrorTypeKey.String("canceled")
	// ErrorTypePanic is a handler that panicked.
	ErrorTypePanic = ErrorTypeKey.String("panic")
	// ErrorTypeHTTPStatus is an HTTP status outside 200-206.
	ErrorTypeHTTPStatus = ErrorTypeKey.String("http_status")
	// ErrorTypeMalformedResponse is an answer that does not decode to an
	// AdmissionReview with a response.
	ErrorTypeMalformedResponse = ErrorTypeKey.String("malformed_response")
	// ErrorTypeUIDMismatch is a response.uid that differs from request.uid.
	ErrorTypeUIDMismatch = ErrorTypeKey.String("uid_mismatch")
	// ErrorTypeVersionMismatch is an apiVersion or kind that differs from the
	// request's.
	ErrorTypeVersionMismatch = ErrorTypeKey.String("version_mismatch")
	// ErrorTypeInvalidPatch is a patch or patchType that the API server refuses
	// whatever the object.
	ErrorTypeInvalidPatch = ErrorTypeKey.String("invalid_patch")
	// ErrorTypeHandlerError is a denial with a code of 500 or more, by which a
	// handler reports its own failure. Its outcome is [OutcomeDenied].
	ErrorTypeHandlerError = ErrorTypeKey.String("handler_error")
)

// Values of [OperationKey].
var (
	// OperationCreate is the creation of an object.
	OperationCreate = OperationKey.String("CREATE")
	// OperationUpdate is an update or a patch.
	OperationUpdate = OperationKey.String("UPDATE")
	// OperationDelete is a deletion, alone or as part of a collection.
	OperationDelete = OperationKey.String("DELETE")
	// OperationConnect is an exec, attach, port-forward or proxy request.
	OperationConnect = OperationKey.String("CONNECT")
	// OperationOther is any other operation, or none.
	OperationOther = OperationKey.String(Other)
)
