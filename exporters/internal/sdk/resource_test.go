package sdk

import (
	"runtime/debug"
	"testing"
)

func TestBuildVersion(t *testing.T) {
	commit := []debug.BuildSetting{{Key: "vcs", Value: "git"}, {Key: "vcs.revision", Value: "abc123"}}
	for want, info := range map[string]debug.BuildInfo{
		"v1.2.3": {Main: debug.Module{Version: "v1.2.3"}, Settings: commit},
		"abc123": {Main: debug.Module{Version: "(devel)"}, Settings: commit},
		"":       {Main: debug.Module{Version: "(devel)"}},
	} {
		if got := buildVersion(&info); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
