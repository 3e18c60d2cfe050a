// Package callkey holds the context key of a call that the middleware observes.
// The exporters' sampler needs it to tell the middleware's spans from others,
// and must not import the middleware to do so.
package callkey

// Key is the context key. Its value is private to the middleware.
type Key struct{}
