# An OpenTelemetry Collector that takes the API server's traces and the webhook's
# traces, metrics and events, and forwards them to a vendor.
#
# POD_IP            the address to listen on
# VENDOR_ENDPOINT   the vendor's OTLP/HTTP base URL
# VENDOR_AUTH       the value of its Authorization header; some vendors use another header
receivers:
  otlp:
    protocols:
      grpc: # The API server speaks only this.
        endpoint: ${env:POD_IP}:${env:OTLP_GRPC_PORT:-4317}
      http:
        endpoint: ${env:POD_IP}:${env:OTLP_HTTP_PORT:-4318}

processors:
  memory_limiter:
    check_interval: 1s
    limit_mib: 1500
  batch: {}

exporters:
  otlp_http:
    endpoint: ${env:VENDOR_ENDPOINT}
    headers:
      Authorization: ${env:VENDOR_AUTH}

service:
  pipelines:
    traces: &pipeline
      receivers: [otlp]
      processors: [memory_limiter, batch]
      exporters: [otlp_http]
    metrics: *pipeline
    logs: *pipeline
