package wire

import (
	"bytes"
	"strings"

	"github.com/otelwebhook/admission/otelwebhook/internal/clip"
)

// place is a position in an AdmissionReview that the scanner cares about.
type place uint8

const (
	elsewhere place = iota

	// Objects to look into.
	inReview
	inRequest
	inKind
	inResource
	inUserInfo
	inObject
	inMetadata

	atDryRun

	// Strings to keep. Those from atUID on belong to the request.
	atReviewKind
	atReviewVersion
	atUID
	atOperation
	atGroup
	atVersion
	atKind
	atResourceGroup
	atResource
	atSubresource
	atName
	atNamespace
	atGenerateName
	atUserName
	places
)

// maxDepth is the most objects that are looked into at once.
const maxDepth = 4

func (p place) isObject() bool { return p >= inReview && p <= inMetadata }
func (p place) isString() bool { return p >= atReviewKind }

var members = [...][]struct {
	key   string
	place place
}{
	inReview: {{"kind", atReviewKind}, {"apiVersion", atReviewVersion}, {"request", inRequest}},
	inRequest: {
		{"uid", atUID},
		{"kind", inKind},
		{"resource", inResource},
		{"subResource", atSubresource},
		{"name", atName},
		{"namespace", atNamespace},
		{"operation", atOperation},
		{"userInfo", inUserInfo},
		{"object", inObject},
		{"dryRun", atDryRun},
	},
	inKind:     {{"group", atGroup}, {"version", atVersion}, {"kind", atKind}},
	inResource: {{"group", atResourceGroup}, {"resource", atResource}},
	inUserInfo: {{"username", atUserName}},
	inObject:   {{"metadata", inMetadata}},
	inMetadata: {{"generateName", atGenerateName}},
}

// member returns the place of the value under key in the object at p.
func (p place) member(key []byte) place {
	for _, m := range members[p] {
		if m.key == string(key) {
			return m.place
		}
	}
	return elsewhere
}

// envelope holds what the scanner has found, in fixed storage.
type envelope struct {
	text       [places - atReviewKind][clip.MaxValue]byte
	length     [places]int
	hasRequest bool
	dryRun     Flag
}

func (e *envelope) get(p place) []byte { return e.text[p-atReviewKind][:e.length[p]] }

func (e *envelope) set(p place, text []byte) { e.length[p] = copy(e.text[p-atReviewKind][:], text) }

// dropRequest forgets the request, as a decoder does on "request":null.
func (e *envelope) dropRequest() {
	clear(e.length[atUID:])
	e.hasRequest, e.dryRun = false, Absent
}

func (e *envelope) review() Review {
	kind, version := e.get(atReviewKind), e.get(atReviewVersion)
	switch {
	case string(kind) != ReviewKind:
		if bytes.HasSuffix(kind, []byte("Review")) {
			return OtherReview
		}
	case e.hasRequest && string(version) == AdmissionV1.APIVersion():
		return AdmissionV1
	case e.hasRequest && string(version) == AdmissionV1beta1.APIVersion():
		return AdmissionV1beta1
	}
	return NotReview
}

// identified reports whether the call can be named: UID, operation and resource.
func (e *envelope) identified() bool {
	return e.length[atUID] > 0 && e.length[atOperation] > 0 && e.length[atResource] > 0
}

// request copies the envelope out. Its strings share one allocation.
func (e *envelope) request() Request {
	var b strings.Builder
	size := len("./")
	for _, n := range e.length[atUID:] {
		size += n
	}
	b.Grow(size)
	text := func(p place) string {
		start := b.Len()
		b.Write(e.get(p))
		return b.String()[start:]
	}
	join := func(first place, separator byte, second place) string {
		start := b.Len()
		b.Write(e.get(first))
		if e.length[first] > 0 && e.length[second] > 0 {
			b.WriteByte(separator)
		}
		b.Write(e.get(second))
		return clip.Value(b.String()[start:])
	}
	return Request{
		Review:       e.review(),
		UID:          text(atUID),
		Operation:    text(atOperation),
		Resource:     join(atResource, '.', atResourceGroup),
		Subresource:  text(atSubresource),
		APIVersion:   join(atGroup, '/', atVersion),
		Kind:         text(atKind),
		Name:         text(atName),
		Namespace:    text(atNamespace),
		GenerateName: text(atGenerateName),
		UserName:     text(atUserName),
		DryRun:       e.dryRun,
	}
}
