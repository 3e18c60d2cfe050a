package otelwebhook

import (
	"context"
	"net/url"
	"strings"
	"time"

	"github.com/otelwebhook/admission/otelwebhook/internal/verdict"
)

// watchDelay puts off watching the context and reading ahead, which most calls
// never need.
const watchDelay = 10 * time.Millisecond

// watchdog concludes a call when the API server gives up on it, since a stuck
// handler may never return. call.mu guards it.
type watchdog struct {
	timer        *time.Timer
	stopWatching func() bool // nil until the context is watched
	askedAt      time.Time   // when net/http was first asked whether the caller left
}

// budgetOf returns the timeout that the API server states in the query, or zero.
func budgetOf(query string) time.Duration {
	for pair := range strings.SplitSeq(query, "&") {
		if value, ok := strings.CutPrefix(pair, "timeout="); ok {
			value, _ = url.QueryUnescape(value)
			budget, _ := time.ParseDuration(value)
			return max(budget, 0)
		}
	}
	return 0
}

func (c *call) startWatchdog() { c.timer = time.AfterFunc(watchDelay, c.onTimer) }

func (c *call) stopWatchdog() {
	if c.timer != nil {
		c.timer.Stop()
	}
	if c.stopWatching != nil {
		c.stopWatching()
	}
}

// onTimer runs after watchDelay, and again at the end of the budget: on HTTP/1.1
// the context is never cancelled while part of the body is unread.
func (c *call) onTimer() {
	c.mu.Lock()
	if !c.returned && c.stopWatching == nil {
		c.stopWatching = context.AfterFunc(c.ctx, c.check)
		if c.budget > 0 {
			c.timer.Reset(c.budget - time.Since(c.start))
		}
	}
	c.mu.Unlock()
	c.check()
}

// check concludes the call if its handler is still running and its caller is gone.
func (c *call) check() {
	c.body.Prefetch()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.returned || c.concluded {
		return
	}
	c.activate()
	now := time.Now()
	if ending := c.endingAt(now, verdict.Answered); ending != verdict.Answered && !c.returned && !c.concluded {
		c.conclude(ending, now)
		c.endSpanEarly(0)
	}
}
