package exporters_test

import (
	"flag"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/otelwebhook/admission/otelwebhook"
)

var update = flag.Bool("update", false, "rewrite testdata/scrape.txt")

func TestScrape(t *testing.T) {
	scrape := scraped(t)
	h := hook(otelwebhook.WithName("policy.example.com"))
	for _, answer := range []string{allowed, allowed, denied, failed} {
		call(h, answer)
	}
	got := strings.Join(regexp.MustCompile(`(?m)^(# \w+ )?admission_.*\n`).FindAllString(scrape(), -1), "")
	// Times are the one thing that varies.
	got = regexp.MustCompile(`(?m)(_sum\{.*\}|le="[\d.]+"\}|^admission_webhook_start_time_seconds) \S+$`).ReplaceAllString(got, "$1 *")
	if *update {
		if err := os.WriteFile("testdata/scrape.txt", []byte(got), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if want, _ := os.ReadFile("testdata/scrape.txt"); got != string(want) {
		t.Errorf("the scrape differs from testdata/scrape.txt; see how with -update and git diff:\n%s", got)
	}
}

// The global provider delegates only to the first SDK, so this needs its own process.
func TestHandlerMadeBeforeSetup(t *testing.T) {
	if os.Getenv("FRESH_PROCESS") == "" {
		cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		cmd.Env = append(os.Environ(), "FRESH_PROCESS=1")
		if output, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
		return
	}
	h := hook(otelwebhook.WithName("early"))
	nameMany := func(prefix string) {
		for i := range 150 {
			hook(otelwebhook.WithName(prefix + strconv.Itoa(i)))
		}
	}
	nameMany("before")
	scrape := scraped(t)
	const series = `admission_webhook_failures_total{admission_webhook_name="early",error_type="uid_mismatch"} `
	if !strings.Contains(scrape(), series+"0\n") {
		t.Error("no " + series + "0")
	}
	call(h, failed)
	if !strings.Contains(scrape(), series+"1\n") {
		t.Error("no " + series + "1")
	}

	nameMany("after")
	if strings.Contains(scrape(), "otel_metric_overflow") {
		t.Error("handlers made before and after Setup do not share the limit on series")
	}
}
