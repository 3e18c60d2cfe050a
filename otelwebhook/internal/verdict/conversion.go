package verdict

import (
	"bytes"
	"maps"
	"net/http"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/otelwebhook/admission/otelwebhook/internal/answer"
	"github.com/otelwebhook/admission/otelwebhook/internal/fact"
)

// ObjectAtFault is the object of a conversion that the API server rejects, as the request has it.
type ObjectAtFault struct {
	Number          int // from 1; zero if there is none
	Name, Namespace string
}

// judgeConversion has the rules for a ConversionReview, in the API server's order.
func judgeConversion(call *Call) Verdict {
	request := call.Request
	v := Verdict{Conversion: true}
	if why, advice := checkHTTP(&call.Answer); why != NoError {
		if why == HTTPStatus && call.Answer.Status != http.StatusNotFound {
			advice = "the API server reads only HTTP 200-206: answer 200 and put the failure in response.result"
		}
		return v.fail(why, advice)
	}
	review := answer.DecodeConversion(call.Answer, request.Review)
	v.Said.Message = review.Message
	originals, known := call.Object.ObjectJSON()

	isV1 := request.Review == fact.ConversionV1
	switch {
	case review.Unread:
		return v.unknown()
	case !review.Decoded:
		return v.fail(MalformedResponse, "the body is not one ConversionReview with a response: check its syntax, field types and key case")
	case review.Foreign, isV1 && !review.Typed:
		return v.fail(VersionMismatch, adviceVersion)
	case isV1 && request.UID == "" && !known: // It may follow what the handler has read.
		return v.unknown()
	case isV1 && string(review.UID) != request.UID:
		return v.fail(UIDMismatch, adviceUID)
	case review.Status != "Success":
		return v.fail(ConversionRefused, `response.result.status is not exactly "Success": see the handler's log for the cause`)
	case !request.Objects.Complete:
		return v.unknown()
	case review.Count != request.Objects.Count:
		return v.fail(InvalidObject, "convertedObjects does not have as many objects as the request")
	case review.Count > 0 && !known:
		return v.unknown()
	}

	v.Outcome = Converted
	number := 0
	read := review.Count == 0 || answer.Pairs(originals, review.Objects, func(original, converted fact.ListedObject) bool {
		number++
		switch advice := checkConverted(&original, &converted, request.DesiredAPIVersion); advice {
		case "":
		case tooCostly:
			v = v.unknown()
		default:
			v = v.fail(InvalidObject, advice)
			v.AtFault = ObjectAtFault{number, string(answer.Text(original.Name)), string(answer.Text(original.Namespace))}
		}
		return v.Outcome == Converted
	})
	if !read {
		return v.unknown()
	}
	return v
}

// tooCostly stands in for advice where an object is past the limits.
const tooCostly = "too costly"

// checkConverted returns which rule a converted object breaks, or nothing.
func checkConverted(original, converted *fact.ListedObject, desiredAPIVersion string) (advice string) {
	differ := func(a, b []byte) bool { return !bytes.Equal(a, b) && !bytes.Equal(answer.Text(a), answer.Text(b)) }
	switch {
	case !converted.Decodes:
		return "a converted object is no JSON object, or has a number out of range"
	case string(answer.Text(converted.APIVersion)) != desiredAPIVersion:
		return "a converted object does not have the desired apiVersion"
	case differ(original.Kind, converted.Kind):
		return "a conversion must keep the kind"
	case differ(original.Name, converted.Name):
		return "a conversion must keep metadata.name"
	case differ(original.Namespace, converted.Namespace):
		return "a conversion must keep metadata.namespace"
	case differ(original.UID, converted.UID):
		return "a conversion must keep metadata.uid"
	case !converted.HasMetadata:
		return "a converted object's metadata is not an object"
	}
	if advice := checkMap(original.Labels, converted.Labels, "labels", validLabels); advice != "" {
		return advice
	}
	return checkMap(original.Annotations, converted.Annotations, "annotations", validAnnotations)
}

// checkMap checks labels or annotations. They need to be valid only if they have changed.
func checkMap(original, converted []byte, name string, valid func(map[string]string) bool) (advice string) {
	if !answer.IsStringMap(converted) {
		return "a converted object's " + name + " are not a map of strings"
	}
	if bytes.Equal(original, converted) {
		return ""
	}
	before, readBefore := answer.StringMap(original)
	after, readAfter := answer.StringMap(converted)
	switch {
	case !readBefore || !readAfter:
		return tooCostly
	case !maps.Equal(before, after) && !valid(after):
		return "the conversion has changed the " + name + ", and they are invalid or too long"
	}
	return ""
}

func validLabels(labels map[string]string) bool {
	for key, value := range labels {
		if len(validation.IsQualifiedName(key))+len(validation.IsValidLabelValue(value)) > 0 {
			return false
		}
	}
	return true
}

func validAnnotations(annotations map[string]string) bool {
	const maxSize = 256 << 10
	size := 0
	for key, value := range annotations {
		size += len(key) + len(value)
		if size > maxSize || len(validation.IsQualifiedName(strings.ToLower(key))) > 0 {
			return false
		}
	}
	return true
}
