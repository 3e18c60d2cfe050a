package otelwebhook

import (
	"cmp"
	"context"
	"net/http"
	"strings"
)

// Server is controller-runtime's webhook.Server, restated so that this module
// need not import it. C is healthz.Checker, and is inferred.
type Server[C any] interface {
	NeedLeaderElection() bool
	Register(path string, hook http.Handler)
	Start(ctx context.Context) error
	StartedChecker() C
	WebhookMux() *http.ServeMux
}

// WrapServer returns a controller-runtime webhook server that wraps every hook
// registered on it, the builder's included, as [NewHandler] does.
//
// A hook is named by its path unless [WithNamesByPath] has a name for it;
// [WithName] has no effect. The builder's "/validate-" and "/mutate-" paths give
// the hook's type. The conversion webhook gets no admission telemetry.
func WrapServer[C any](s Server[C], opts ...Option) Server[C] {
	return &wrappedServer[C]{Server: s, config: newConfig(opts)}
}

type wrappedServer[C any] struct {
	Server[C]
	config config
}

// conversionPath is where the builder registers the conversion webhook.
const conversionPath = "/convert"

func (s *wrappedServer[C]) Register(path string, hook http.Handler) {
	c := s.config
	c.name, c.namesByPath = cmp.Or(c.namesByPath[path], path), nil
	switch {
	case path == conversionPath:
		c.name = ""
	case strings.HasPrefix(path, "/validate-"):
		c.webhookType = Validating
	case strings.HasPrefix(path, "/mutate-"):
		c.webhookType = Mutating
	}
	s.Server.Register(path, newHandler(hook, c))
}
