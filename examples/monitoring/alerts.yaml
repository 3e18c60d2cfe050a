# Alerts for admission webhooks. This file needs no other.
# prometheusrule.yaml is made from it: run `make generate` after a change.
groups:
  - name: admission-webhook-alerts
    rules:
      # increase() misses what a process counts before its first scrape. So the
      # next three rules take a counter's whole value if its process or its series
      # is new, and its increase otherwise. Each start has a new target_info.
      - record: instance:target_info:new5m
        expr: group by (job, instance) (target_info unless last_over_time(target_info[1h] offset 5m))

      - record: webhook:admission_webhook_failures:recent5m
        expr: |
          sum by (job, admission_webhook_name, error_type) (
            (admission_webhook_failures_total and on (job, instance) instance:target_info:new5m)
            or (admission_webhook_failures_total unless last_over_time(admission_webhook_failures_total[1h] offset 5m))
            or increase(admission_webhook_failures_total[5m])
          )

      # Denials that were discarded, or that report the handler's own error.
      - record: webhook:admission_webhook_faulty_denials:recent5m
        expr: |
          sum by (job, admission_webhook_name, error_type) (
            (admission_webhook_requests_total{admission_allowed="false", error_type!=""} and on (job, instance) instance:target_info:new5m)
            or (
              admission_webhook_requests_total{admission_allowed="false", error_type!=""}
              unless last_over_time(admission_webhook_requests_total{admission_allowed="false", error_type!=""}[1h] offset 5m)
            )
            or increase(admission_webhook_requests_total{admission_allowed="false", error_type!=""}[5m])
          )

      # The API server's counters appear at their first event, never at zero.
      - record: name:apiserver_admission_webhook_fail_open:recent5m
        expr: |
          sum by (name) (
            (apiserver_admission_webhook_fail_open_count unless last_over_time(apiserver_admission_webhook_fail_open_count[1h] offset 5m))
            or increase(apiserver_admission_webhook_fail_open_count[5m])
          )

      - alert: AdmissionWebhookCallsFailing
        expr: webhook:admission_webhook_failures:recent5m{error_type!="canceled"} > 0
        labels:
          severity: warning
        annotations:
          summary: "Calls to {{ $labels.admission_webhook_name }} fail with {{ $labels.error_type }}."
          runbook_url: https://github.com/otelwebhook/admission/blob/main/docs/runbook.md#admissionwebhookcallsfailing

      - alert: AdmissionWebhookDenialsDiscarded
        expr: webhook:admission_webhook_faulty_denials:recent5m{error_type!~"canceled|handler_error"} > 0
        labels:
          severity: critical
        annotations:
          summary: "The API server discards denials of {{ $labels.admission_webhook_name }} over {{ $labels.error_type }}."
          runbook_url: https://github.com/otelwebhook/admission/blob/main/docs/runbook.md#admissionwebhookdenialsdiscarded

      - alert: AdmissionWebhookHandlerErrors
        expr: webhook:admission_webhook_faulty_denials:recent5m{error_type="handler_error"} > 0
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.admission_webhook_name }} denies requests because of its own errors."
          runbook_url: https://github.com/otelwebhook/admission/blob/main/docs/runbook.md#admissionwebhookhandlererrors

      - alert: AdmissionWebhookNearTimeout
        expr: |
          histogram_quantile(0.99, sum by (job, admission_webhook_name, le) (rate(admission_webhook_timeout_utilization_bucket[5m]))) > 0.8
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "Over 1% of calls to {{ $labels.admission_webhook_name }} use more than 80% of their timeout."
          runbook_url: https://github.com/otelwebhook/admission/blob/main/docs/runbook.md#admissionwebhookneartimeout

      # The rate of the summed durations is the mean number of calls in flight. A
      # busy webhook dips to that number, and one with stuck handlers stays above it.
      - alert: AdmissionWebhookHandlersStuck
        expr: |
          min by (job, instance, admission_webhook_name) (min_over_time(admission_webhook_active_requests[5m]))
          - (
            sum by (job, instance, admission_webhook_name) (rate(admission_webhook_duration_seconds_sum[5m]))
            or sum by (job, instance, admission_webhook_name) (admission_webhook_active_requests * 0)
          ) > 0.5
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "Handlers of {{ $labels.admission_webhook_name }} on {{ $labels.instance }} do not return."
          runbook_url: https://github.com/otelwebhook/admission/blob/main/docs/runbook.md#admissionwebhookhandlersstuck

      # At least ten denials, and a share that is 10 points above three times the usual one.
      - alert: AdmissionWebhookDenialsJumped
        expr: |
          sum by (job, admission_webhook_name) (rate(admission_webhook_responses_total{admission_allowed="false"}[10m]))
          / sum by (job, admission_webhook_name) (rate(admission_webhook_responses_total[10m]))
          > 0.1 + 3 * (
            sum by (job, admission_webhook_name) (increase(admission_webhook_responses_total{admission_allowed="false"}[1d] offset 30m))
            / clamp_min(sum by (job, admission_webhook_name) (increase(admission_webhook_responses_total[1d] offset 30m)), 1)
            or sum by (job, admission_webhook_name) (admission_webhook_responses_total * 0)
          )
          and sum by (job, admission_webhook_name) (increase(admission_webhook_responses_total{admission_allowed="false"}[10m])) >= 10
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.admission_webhook_name }} denies far more than usual."
          runbook_url: https://github.com/otelwebhook/admission/blob/main/docs/runbook.md#admissionwebhookdenialsjumped

      # Only for a webhook that had a call a minute: others are quiet by nature.
      - alert: AdmissionWebhookTrafficStopped
        expr: |
          sum by (job, admission_webhook_name) (increase(admission_webhook_requests_total{admission_outcome!="invalid_request"}[6h] offset 30m)) >= 360
          unless sum by (job, admission_webhook_name) (increase(admission_webhook_requests_total{admission_outcome!="invalid_request"}[30m])) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.admission_webhook_name }} has had no calls for 30 minutes."
          runbook_url: https://github.com/otelwebhook/admission/blob/main/docs/runbook.md#admissionwebhooktrafficstopped

      - alert: AdmissionWebhookFailingOpen
        expr: name:apiserver_admission_webhook_fail_open:recent5m > 0
        labels:
          severity: critical
        annotations:
          summary: "The API server admits requests without a decision from {{ $labels.name }}."
          runbook_url: https://github.com/otelwebhook/admission/blob/main/docs/runbook.md#admissionwebhookfailingopen

      # Most of the API server's calls fail, and the middleware has seen no failure.
      - alert: AdmissionWebhookUnreachable
        expr: |
          sum by (name) (
            rate(apiserver_admission_webhook_rejection_count{error_type="calling_webhook_error"}[5m])
            or rate(apiserver_admission_webhook_fail_open_count[5m])
          )
          / sum by (name) (rate(apiserver_admission_webhook_request_total[5m])) > 0.5
          unless on (name) label_replace(
            webhook:admission_webhook_failures:recent5m{error_type!="canceled"} > 0, "name", "$1", "admission_webhook_name", "(.*)"
          )
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "The API server cannot reach {{ $labels.name }}."
          runbook_url: https://github.com/otelwebhook/admission/blob/main/docs/runbook.md#admissionwebhookunreachable
