// Package fact holds what is known of a call, as plain values. The other internal
// packages find these facts, judge them or record them, and share nothing else.
package fact

// Review says what a request's body is.
type Review uint8

// The kinds of body.
const (
	// NotReview is anything else, and a body of which too little has been seen.
	NotReview Review = iota
	// OtherReview is a ConversionReview, a TokenReview or the like.
	OtherReview
	// Unread is a body of which nothing has been read.
	Unread
	AdmissionV1
	AdmissionV1beta1
)

// IsAdmission reports whether the body is an AdmissionReview with a request.
func (r Review) IsAdmission() bool { return r == AdmissionV1 || r == AdmissionV1beta1 }

// AdmissionKind is the kind of an AdmissionReview.
const AdmissionKind = "AdmissionReview"

// APIVersion returns the apiVersion of the review.
func (r Review) APIVersion() string {
	if r == AdmissionV1beta1 {
		return "admission.k8s.io/v1beta1"
	}
	return "admission.k8s.io/v1"
}

// Flag is a boolean that may be absent.
type Flag uint8

// The values of a Flag.
const (
	Absent Flag = iota
	False
	True
)

// FlagOf returns the Flag that is present with the value b.
func FlagOf(b bool) Flag {
	if b {
		return True
	}
	return False
}

// Request is the envelope of a review. Its strings are valid UTF-8 of at most
// clip.MaxValue bytes, and are empty for other traffic.
type Request struct {
	Review          Review
	UID             string
	Operation       string
	Resource        string // as kubectl writes it: "deployments.apps"
	ResourceVersion string
	Subresource     string
	APIVersion      string // of the object
	Kind            string // of the object
	Name            string
	Namespace       string
	GenerateName    string
	UserName        string
	DryRun          Flag
}

// Object gives request.object on demand, since putting a large one together takes a
// copy that only a patch needs.
type Object interface {
	// ObjectJSON returns text that starts with the object, or nil if the request has
	// none. known is false if the object was not read, or not kept.
	ObjectJSON() (text []byte, known bool)
}
