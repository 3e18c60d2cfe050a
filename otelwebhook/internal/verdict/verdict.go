// Package verdict works out what the API server concludes from a webhook call.
// It knows nothing of OpenTelemetry and does no I/O.
package verdict

import (
	"net/http"

	"github.com/otelwebhook/admission/otelwebhook/internal/wire"
)

// Call is everything that the verdict depends on.
type Call struct {
	Request wire.Request
	Answer  wire.Answer
	Ending  Ending
	// Validating is set for a webhook known to be one. Any other may patch.
	Validating bool
}

// Ending is how a call came to its end.
type Ending uint8

// The ways in which a call ends.
const (
	Answered Ending = iota
	TimedOut
	CallerLeft
	Panicked
)

// Outcome is what the API server makes of a call.
type Outcome uint8

// The outcomes.
const (
	// NotAdmission is other traffic, which gets no admission telemetry.
	NotAdmission Outcome = iota
	Allowed
	Denied
	Failed
	InvalidRequest
	Unknown
)

// ErrorType says what went wrong. All but HandlerError go with Failed.
type ErrorType uint8

// The error types.
const (
	NoError ErrorType = iota
	Timeout
	Canceled
	Panic
	HTTPStatus
	MalformedResponse
	UIDMismatch
	VersionMismatch
	InvalidPatch
	HandlerError
)

// Said is what an answer says, whether or not the API server takes it.
type Said struct {
	Decoded  bool // if false, so is all else
	Allowed  bool
	Code     int32 // zero if unset
	Reason   string
	Message  string
	Warnings []string
}

// Verdict is the conclusion about one call.
type Verdict struct {
	Outcome Outcome
	Error   ErrorType
	// Advice tells the developer what to fix if Error is set. It is a constant,
	// so it cannot quote a body.
	Advice string
	Said   Said
	// PatchOperations is the length of a patch that the API server decodes.
	PatchOperations int
}

// Mutated reports whether the request was allowed with a patch that does something.
func (v *Verdict) Mutated() bool { return v.Outcome == Allowed && v.PatchOperations > 0 }

// ClientCode returns the HTTP status that the API client gets for a denial. ok
// is false for other outcomes, and for a code too long to be an HTTP status, on
// which the API server drops the client's connection.
func (v *Verdict) ClientCode() (code int, ok bool) {
	return max(int(v.Said.Code), http.StatusBadRequest), v.Outcome == Denied && v.Said.Code <= 999
}
