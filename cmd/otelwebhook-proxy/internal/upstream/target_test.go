package upstream

import (
	"net/url"
	"testing"
)

func TestOnlyLoopbackIsUnverified(t *testing.T) {
	for host, want := range map[string]bool{
		"127.0.0.1": true, "[::1]": true, "LocalHost": true, "192.0.2.1": false, "localhost.example.com": false, "127.0.0.1.example.com": false,
	} {
		config := (&Target{URL: &url.URL{Scheme: "https", Host: host + ":443"}}).tlsConfig("hooks.policy.svc")
		if got := config.InsecureSkipVerify && config.VerifyConnection == nil; got != want {
			t.Errorf("%s: unverified is %t", host, got)
		}
	}
}
