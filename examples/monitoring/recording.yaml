# Recording rules for admission webhooks.
groups:
  - name: admission-webhook-recording
    rules:
      # Both ratios are of the API server's calls, so a bare curl moves neither.
      - record: webhook:admission_webhook_requests:rate5m
        expr: sum by (cluster, namespace, job, admission_webhook_name) (rate(admission_webhook_requests_total{admission_outcome!="invalid_request"}[5m]))

      - record: webhook:admission_webhook_denials:ratio_rate5m
        expr: |
          (
            sum by (cluster, namespace, job, admission_webhook_name) (rate(admission_webhook_requests_total{admission_outcome="denied"}[5m]))
            or webhook:admission_webhook_requests:rate5m * 0
          ) / (webhook:admission_webhook_requests:rate5m > 0)

      # Without canceled calls, whose cause is not known.
      - record: webhook:admission_webhook_failures:ratio_rate5m
        expr: |
          (
            sum by (cluster, namespace, job, admission_webhook_name) (rate(admission_webhook_failures_total{error_type!="canceled"}[5m]))
            or webhook:admission_webhook_requests:rate5m * 0
          ) / (webhook:admission_webhook_requests:rate5m > 0)

      - record: webhook:admission_webhook_duration_seconds:p50_5m
        expr: histogram_quantile(0.5, sum by (cluster, namespace, job, admission_webhook_name, le) (rate(admission_webhook_duration_seconds_bucket[5m])))

      - record: webhook:admission_webhook_duration_seconds:p90_5m
        expr: histogram_quantile(0.9, sum by (cluster, namespace, job, admission_webhook_name, le) (rate(admission_webhook_duration_seconds_bucket[5m])))

      - record: webhook:admission_webhook_duration_seconds:p99_5m
        expr: histogram_quantile(0.99, sum by (cluster, namespace, job, admission_webhook_name, le) (rate(admission_webhook_duration_seconds_bucket[5m])))

      # The API server's mean minus ours: encoding, TLS, the network and any proxy.
      # It needs the webhook to be named as in its webhook configuration.
      - record: webhook:admission_webhook_transit_seconds:mean5m
        expr: |
          label_replace(
            sum by (cluster, name) (rate(apiserver_admission_webhook_admission_duration_seconds_sum[5m]))
            / (sum by (cluster, name) (rate(apiserver_admission_webhook_admission_duration_seconds_count[5m])) > 0),
            "admission_webhook_name", "$1", "name", "(.*)"
          )
          - on (cluster, admission_webhook_name) group_right ()
          sum by (cluster, namespace, job, admission_webhook_name) (rate(admission_webhook_duration_seconds_sum{admission_outcome!="invalid_request"}[5m]))
          / (sum by (cluster, namespace, job, admission_webhook_name) (rate(admission_webhook_duration_seconds_count{admission_outcome!="invalid_request"}[5m])) > 0)
