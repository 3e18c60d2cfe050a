version: "2"
run:
  build-tags: [e2e]
linters:
  default: none
  enable: [depguard, errcheck, errorlint, gosec, govet, misspell, revive, staticcheck, unused]
  settings:
    errcheck:
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    depguard:
      rules:
        middleware:
          files: ["**/otelwebhook/*.go", "**/semconv/*.go", "!$test", "!**/examples/**"]
          deny:
            - {pkg: go.opentelemetry.io/otel/sdk, desc: the middleware uses only the OpenTelemetry API}
            - {pkg: go.opentelemetry.io/otel/exporters, desc: the middleware uses only the OpenTelemetry API}
            - {pkg: github.com/otelwebhook/admission/exporters, desc: the middleware uses only the OpenTelemetry API}
        wire-and-verdict:
          files: ["**/otelwebhook/internal/clip/*.go", "**/otelwebhook/internal/wire/*.go", "**/otelwebhook/internal/verdict/*.go"]
          deny:
            - {pkg: go.opentelemetry.io, desc: reading and judging know no OpenTelemetry}
            - {pkg: github.com/otelwebhook/admission/semconv, desc: reading and judging know no OpenTelemetry}
        root-module:
          files: ["$all", "!**/examples/**"]
          deny:
            - {pkg: sigs.k8s.io/controller-runtime, desc: every requirement of the root module reaches users}
            - {pkg: k8s.io/apiserver, desc: every requirement of the root module reaches users}
            - {pkg: k8s.io/client-go, desc: every requirement of the root module reaches users}
  exclusions:
    rules:
      - path: _test\.go
        linters: [errcheck]
        text: Close
      # Tests run programs, read files and call servers of their own, with seeded randomness.
      - path: _test\.go
        linters: [gosec]
        text: G(104|107|115|204|304|404|70\d)
formatters:
  enable: [gofumpt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
