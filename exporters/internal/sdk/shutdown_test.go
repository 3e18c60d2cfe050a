package sdk

import (
	"bytes"
	"context"
	"errors"
	"log"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestShutdownWithoutDeadlineGivesUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		release := make(chan struct{})
		defer close(release)
		s := sdk{stops: []func(context.Context) error{func(context.Context) error { <-release; return nil }}}
		start := time.Now()
		if err := s.shutdown(context.Background()); !errors.Is(err, context.DeadlineExceeded) || time.Since(start) != 8*time.Second {
			t.Errorf("got %v after %v", err, time.Since(start))
		}
	})
}

func TestDropsAreReportedOnceAMinute(t *testing.T) {
	var logged bytes.Buffer
	log.SetOutput(&logged)
	defer log.SetOutput(os.Stderr)
	synctest.Test(t, func(*testing.T) {
		b := backlog{what: "spans"}
		for range 150 {
			b.admit()
			time.Sleep(time.Second)
		}
		time.Sleep(time.Hour)
	})
	if got := strings.Count(logged.String(), "dropped spans"); got != 4 {
		t.Errorf("want reports after 0, 1, 2 and 3 minutes, got:\n%s", &logged)
	}
}
