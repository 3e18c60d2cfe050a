package verdict

import (
	"mime"
	"net/http"

	"github.com/otelwebhook/admission/otelwebhook/internal/clip"
	"github.com/otelwebhook/admission/otelwebhook/internal/wire"
)

// Judge returns the API server's conclusion about call. The rules stand in the
// order in which the API server applies them.
func Judge(call Call) Verdict {
	if !call.Request.Review.IsAdmission() {
		return judgeOther(call)
	}
	answer := decode(call.Answer, call.Request.Review)
	v := Verdict{Said: answer.Said}
	isV1 := call.Request.Review == wire.AdmissionV1

	switch {
	case call.Ending == TimedOut:
		return v.fail(Timeout, "the API server gave up before the answer was complete: make the handler faster or raise timeoutSeconds")
	case call.Ending == CallerLeft:
		return v.fail(Canceled, "the caller left before its timeout: look for an API client with a short timeout")
	case call.Ending == Panicked:
		return v.fail(Panic, "the handler panicked: see the server's log for the stack")
	case call.Answer.WrongLength:
		return v.fail(MalformedResponse, "the body does not have the declared Content-Length: leave that header to net/http")
	case call.Answer.Status < http.StatusOK || call.Answer.Status > http.StatusPartialContent:
		return v.fail(HTTPStatus, "the API server reads only HTTP 200-206: answer 200 and put the code in response.status.code")
	case !parsable(call.Answer.ContentType):
		return v.fail(MalformedResponse, "Content-Type is not a valid media type: send application/json")
	case call.Answer.Status == http.StatusNoContent:
		return v.fail(MalformedResponse, "HTTP 204 cannot carry a body: answer 200")
	case answer.unread:
		v.Outcome = Unknown
		return v
	case !answer.Decoded:
		return v.fail(MalformedResponse, "the body is not one AdmissionReview with a response: check its syntax, field types and key case")
	case answer.foreign:
		return v.fail(VersionMismatch, adviceVersion)
	case isV1 && clip.Value(answer.uid) != call.Request.UID:
		return v.fail(UIDMismatch, "response.uid differs from request.uid: copy it into every answer, errors included")
	case isV1 && !answer.typed:
		return v.fail(VersionMismatch, adviceVersion)
	case isV1 && call.Validating && (len(answer.patch) > 0 || answer.hasPatchType):
		return v.fail(InvalidPatch, "a validating webhook may send neither patch nor patchType")
	case isV1 && (len(answer.patch) > 0) != answer.hasPatchType, isV1 && answer.hasPatchType && answer.patchType == "":
		return v.fail(InvalidPatch, "send patch together with patchType JSONPatch, or neither")
	case !answer.Allowed:
		v.Outcome = Denied
		if answer.Code >= http.StatusInternalServerError {
			v.Error, v.Advice = HandlerError, "the handler denied the request with a code of 500 or more: see its log for the cause"
		}
		return v
	case call.Validating || len(answer.patch) == 0:
		v.Outcome = Allowed
		return v
	}

	patch := readPatch(answer.patch)
	v.PatchOperations = patch.operations
	switch {
	case !patch.decoded:
		return v.fail(InvalidPatch, "patch is not a JSON array of objects")
	case patch.operations == 0:
	case call.Request.Operation == "DELETE":
		return v.fail(InvalidPatch, "a DELETE has no object to patch")
	case isV1 && answer.patchType != jsonPatch:
		return v.fail(InvalidPatch, "patchType must be JSONPatch")
	case patch.hopeless:
		return v.fail(InvalidPatch, "a patch operation has an unknown op, or a path or from that is no JSON pointer")
	}
	v.Outcome = Allowed
	return v
}

const adviceVersion = "the answer's apiVersion or kind is not the request's: copy both from the request"

// judgeOther tells a bad request to a webhook from traffic that was never meant
// for one. Only the answer can: a webhook replies with an AdmissionReview.
func judgeOther(call Call) Verdict {
	if call.Request.Review == wire.OtherReview || call.Ending != Answered {
		return Verdict{}
	}
	said := decodeStray(call.Answer)
	if !said.Decoded {
		return Verdict{}
	}
	return Verdict{Outcome: InvalidRequest, Said: said}
}

func (v Verdict) fail(why ErrorType, advice string) Verdict {
	v.Outcome, v.Error, v.Advice = Failed, why, advice
	return v
}

func parsable(contentType string) bool {
	if contentType == "" || contentType == "application/json" {
		return true
	}
	_, _, err := mime.ParseMediaType(contentType)
	return err == nil
}
