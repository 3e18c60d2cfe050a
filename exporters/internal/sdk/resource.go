package sdk

import (
	"context"
	"runtime/debug"
	"strings"
	"unicode/utf8"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/resource"
	otelconv "go.opentelemetry.io/otel/semconv/v1.43.0"
)

// newResource describes the process. WithService adds a random instance ID,
// without which the replicas of a webhook would overwrite each other's series.
func newResource(ctx context.Context) *resource.Resource {
	opts := []resource.Option{resource.WithTelemetrySDK(), resource.WithService()}
	if info, ok := debug.ReadBuildInfo(); ok {
		if version := buildVersion(info); version != "" {
			opts = append(opts, resource.WithAttributes(otelconv.ServiceVersion(version)))
		}
	}
	// The one error is a bad entry in the variables, which has had its warning.
	res, _ := resource.New(ctx, append(opts, resource.WithFromEnv())...)

	// Each provider merges the variables in once more. So a value that would fail every
	// scrape cannot be left out, and has to be replaced.
	var replaced []attribute.KeyValue
	for _, kv := range res.Attributes() {
		if text := kv.Value.AsString(); !utf8.ValidString(text) {
			replaced = append(replaced, kv.Key.String(strings.ToValidUTF8(text, "\uFFFD")))
		}
	}
	res, _ = resource.Merge(res, resource.NewSchemaless(replaced...))
	return res
}

// buildVersion returns the main module's version, else the commit, else nothing.
func buildVersion(info *debug.BuildInfo) string {
	if version := info.Main.Version; version != "" && version != "(devel)" {
		return version
	}
	for _, setting := range info.Settings {
		if setting.Key == "vcs.revision" {
			return setting.Value
		}
	}
	return ""
}
