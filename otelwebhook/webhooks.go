package otelwebhook

import (
	"iter"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/otelwebhook/admission/otelwebhook/internal/clip"
	"github.com/otelwebhook/admission/semconv"
)

const (
	// maxWebhooks bounds the names. At 8 error types each, it keeps
	// admission.webhook.failures under the SDK's limit.
	maxWebhooks = 200
	// maxPathNames is the share of them that callers can use up with made-up paths.
	maxPathNames = 100
)

// webhook is one value of admission.webhook.name.
type webhook struct {
	name   string
	active atomic.Int64
	// listed is set once the name is certain to be in use. A call can pass through
	// a provisional one on its way to a handler that is wrapped further in.
	listed atomic.Bool
}

// webhooks are the names in use with one MeterProvider.
type webhooks struct {
	mu    sync.RWMutex
	known map[string]*webhook
	paths int
}

func newWebhooks() *webhooks {
	return &webhooks{known: map[string]*webhook{semconv.Other: {name: semconv.Other}}}
}

// byName returns the webhook of a name or route that the program chose.
func (w *webhooks) byName(name string) *webhook { return w.get(name, false) }

// byPath returns the webhook of a path that the caller chose.
func (w *webhooks) byPath(path string) *webhook { return w.get(path, true) }

func (w *webhooks) get(name string, isPath bool) *webhook {
	if name = clip.Value(name); name == "" {
		name = "/"
	}
	w.mu.RLock()
	hook := w.known[name]
	w.mu.RUnlock()
	if hook != nil {
		return hook
	}

	w.mu.Lock()
	defer w.mu.Unlock()
	if hook = w.known[name]; hook != nil {
		return hook
	}
	if len(w.known) > maxWebhooks || isPath && w.paths == maxPathNames {
		return w.known[semconv.Other]
	}
	if isPath {
		w.paths++
	}
	hook = &webhook{name: strings.Clone(name)}
	w.known[hook.name] = hook
	return hook
}

func (w *webhooks) all() iter.Seq[*webhook] {
	return func(yield func(*webhook) bool) {
		w.mu.RLock()
		defer w.mu.RUnlock()
		for _, hook := range w.known {
			if !yield(hook) {
				return
			}
		}
	}
}
