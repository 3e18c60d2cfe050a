package fact

import "time"

// Hook is what is known of the webhook that a call is for. A zero field is unknown.
type Hook struct {
	Name string
	// NamedByPath is set when Name is the request's path, which any caller can choose.
	NamedByPath bool
	Type        Type
	Policy      Policy
	// The entry's timeoutSeconds. They differ if the call may be for several entries.
	MinTimeout, MaxTimeout time.Duration
}

// Type is the type of a webhook.
type Type uint8

// The types.
const (
	Validating Type = iota + 1
	Mutating
)

// Policy is a failure policy.
type Policy uint8

// The policies.
const (
	Fail Policy = iota + 1
	Ignore
)

// Entry is one of this server's entries in the webhook configurations.
type Entry struct {
	// Name is the entry's own, which the API server's metrics have.
	Name string
	// Hook is the entry, under the name that an option gives it, if one does.
	Hook Hook
	// Counted is what its calls are counted under. That differs from Hook where they
	// cannot be told from the calls of another entry.
	Counted Hook
}

// Validity is the period for which a certificate was issued.
type Validity struct{ NotBefore, NotAfter time.Time }

// Certificates is what one server is serving.
type Certificates struct {
	// EndsFirst is zero if no certificate is served.
	EndsFirst Validity
	// Trusted says whether the API server would accept it, for the hooks where that is known.
	Trusted map[Hook]bool
}

// Add notes a certificate that calls depend on.
func (c *Certificates) Add(v Validity) {
	if c.EndsFirst.NotAfter.IsZero() || !v.NotAfter.IsZero() && v.NotAfter.Before(c.EndsFirst.NotAfter) {
		c.EndsFirst = v
	}
}
