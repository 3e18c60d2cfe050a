package jsonscan

import (
	"bytes"

	"github.com/otelwebhook/admission/otelwebhook/internal/clip"
	"github.com/otelwebhook/admission/otelwebhook/internal/fact"
)

// place is a position in a review that the scanner cares about.
type place uint8

const (
	elsewhere place = iota

	// Objects to look into.
	inReview
	inRequest
	inKind
	inResource
	inUserInfo
	inResponse
	inObject
	inMetadata

	atDryRun
	atObjects
	atConvertedObjects

	// Strings to keep. Those from atUID on belong to the request.
	atReviewKind
	atReviewVersion
	atUID
	atOperation
	atGroup
	atVersion
	atKind
	atResource
	atResourceGroup
	atResourceVersion
	atSubresource
	atName
	atNamespace
	atGenerateName
	atUserName
	atDesiredAPIVersion
	places
)

// maxDepth is the most objects that are looked into at once.
const maxDepth = 4

func (p place) isObject() bool { return p >= inReview && p <= inMetadata }
func (p place) isString() bool { return p >= atReviewKind }

// member returns the place of the value under key in the object at p.
func (p place) member(key []byte) place {
	var parent, child place
	switch string(key) {
	case "kind":
		return [places]place{inReview: atReviewKind, inRequest: inKind, inKind: atKind}[p]
	case "group":
		return [places]place{inKind: atGroup, inResource: atResourceGroup}[p]
	case "version":
		return [places]place{inKind: atVersion, inResource: atResourceVersion}[p]
	case "resource":
		return [places]place{inRequest: inResource, inResource: atResource}[p]
	case "apiVersion":
		parent, child = inReview, atReviewVersion
	case "request":
		parent, child = inReview, inRequest
	case "uid":
		parent, child = inRequest, atUID
	case "subResource":
		parent, child = inRequest, atSubresource
	case "name":
		parent, child = inRequest, atName
	case "namespace":
		parent, child = inRequest, atNamespace
	case "operation":
		parent, child = inRequest, atOperation
	case "userInfo":
		parent, child = inRequest, inUserInfo
	case "object":
		parent, child = inRequest, inObject
	case "dryRun":
		parent, child = inRequest, atDryRun
	case "desiredAPIVersion":
		parent, child = inRequest, atDesiredAPIVersion
	case "objects":
		parent, child = inRequest, atObjects
	case "response":
		parent, child = inReview, inResponse
	case "convertedObjects":
		parent, child = inResponse, atConvertedObjects
	case "username":
		parent, child = inUserInfo, atUserName
	case "metadata":
		parent, child = inObject, inMetadata
	case "generateName":
		parent, child = inMetadata, atGenerateName
	}
	if parent != p {
		return elsewhere
	}
	return child
}

// envelope holds what the scanner has found, in fixed storage.
type envelope struct {
	text       [places - atReviewKind][clip.MaxValue]byte
	length     [places]int
	hasRequest bool
	dryRun     fact.Flag
	objects    fact.Objects
	// The offsets of request.object in the body.
	objectStart, objectEnd int64
}

func (e *envelope) get(p place) []byte { return e.text[p-atReviewKind][:e.length[p]] }

func (e *envelope) set(p place, text []byte) { e.length[p] = copy(e.text[p-atReviewKind][:], text) }

// dropRequest forgets the request, as a decoder does on "request":null.
func (e *envelope) dropRequest() {
	clear(e.length[atUID:])
	e.hasRequest = false
	e.dryRun = fact.Absent
	e.objects = fact.Objects{}
	e.objectEnd = 0
}

func (e *envelope) review() fact.Review {
	kind, version := e.get(atReviewKind), e.get(atReviewVersion)
	var v1, v1beta1 fact.Review
	switch {
	case string(kind) == fact.AdmissionKind:
		v1, v1beta1 = fact.AdmissionV1, fact.AdmissionV1beta1
	case string(kind) == fact.ConversionKind:
		v1, v1beta1 = fact.ConversionV1, fact.ConversionV1beta1
	case bytes.HasSuffix(kind, []byte("Review")):
		return fact.OtherReview
	default:
		return fact.NotReview
	}
	switch {
	case e.hasRequest && string(version) == v1.APIVersion():
		return v1
	case e.hasRequest && string(version) == v1beta1.APIVersion():
		return v1beta1
	}
	return fact.NotReview
}

// identified reports whether the call can be named: by its UID, and its operation and
// resource or its first object.
func (e *envelope) identified() bool {
	admission := e.length[atOperation] > 0 && e.length[atResource] > 0
	conversion := e.length[atDesiredAPIVersion] > 0 && e.objects.Count > 0
	return e.length[atUID] > 0 && (admission || conversion)
}

// request copies the envelope out. Its strings share one allocation.
func (e *envelope) request() fact.Request {
	var buffer [512]byte
	all, ends := buffer[:0], [places]int{}
	for p := atUID; p < places; p++ {
		all = append(all, e.get(p)...)
		if separator := separators[p]; separator != 0 && e.length[p] > 0 && e.length[p+1] > 0 {
			all = append(all, separator)
		}
		ends[p] = len(all)
	}
	text := string(all)
	at := func(p place) string { return text[ends[p-1]:ends[p]] }
	joined := func(p place) string { return clip.Value(text[ends[p-1]:ends[p+1]]) }
	return fact.Request{
		Review:            e.review(),
		UID:               at(atUID),
		Operation:         at(atOperation),
		Resource:          joined(atResource),
		ResourceVersion:   at(atResourceVersion),
		Subresource:       at(atSubresource),
		APIVersion:        joined(atGroup),
		Kind:              at(atKind),
		Name:              at(atName),
		Namespace:         at(atNamespace),
		GenerateName:      at(atGenerateName),
		UserName:          at(atUserName),
		DryRun:            e.dryRun,
		DesiredAPIVersion: at(atDesiredAPIVersion),
		Objects:           e.objects,
	}
}

// separators join a place with the next: "apps/v1" and "deployments.apps".
var separators = [places]byte{atGroup: '/', atResource: '.'}
