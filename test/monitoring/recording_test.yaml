# promtool test rules recording_test.yaml
rule_files: [../../examples/monitoring/recording.yaml, ../../examples/monitoring/recording-controller-runtime.yaml]
evaluation_interval: 1m
tests:
  - name: 100 calls a minute, with values in thousandths
    interval: 1m
    input_series:
      - series: 'admission_webhook_requests_total{job="op", instance="a", admission_webhook_name="w", admission_outcome="allowed"}'
        values: 0+60x10
      - series: 'admission_webhook_requests_total{job="op", instance="a", admission_webhook_name="w", admission_outcome="denied"}'
        values: 0+25x10
      - series: 'admission_webhook_requests_total{job="op", instance="a", admission_webhook_name="w", admission_outcome="failed"}'
        values: 0+15x10
      - series: 'admission_webhook_requests_total{job="op", instance="a", admission_webhook_name="w", admission_outcome="invalid_request"}'
        values: 0+99x10
      - series: 'admission_webhook_failures_total{job="op", instance="a", admission_webhook_name="w", error_type="timeout"}'
        values: 0+10x10
      - series: 'admission_webhook_failures_total{job="op", instance="a", admission_webhook_name="w", error_type="canceled"}'
        values: 0+5x10
      - series: 'admission_webhook_duration_seconds_bucket{job="op", instance="a", admission_webhook_name="w", le="0.1"}'
        values: 0+50x10
      - series: 'admission_webhook_duration_seconds_bucket{job="op", instance="a", admission_webhook_name="w", le="1"}'
        values: 0+100x10
      - series: 'admission_webhook_duration_seconds_bucket{job="op", instance="a", admission_webhook_name="w", le="+Inf"}'
        values: 0+100x10
      - series: 'admission_webhook_duration_seconds_sum{job="op", instance="a", admission_webhook_name="w"}'
        values: 0+20x10
      - series: 'admission_webhook_duration_seconds_count{job="op", instance="a", admission_webhook_name="w"}'
        values: 0+100x10
      - series: 'apiserver_admission_webhook_admission_duration_seconds_sum{job="apiserver", name="w"}'
        values: 0+23x10
      - series: 'apiserver_admission_webhook_admission_duration_seconds_count{job="apiserver", name="w"}'
        values: 0+100x10
      - series: 'admission_webhook_responses_total{job="op", instance="a", admission_webhook_name="w", admission_allowed="false", admission_code="403"}'
        values: 0+25x10
    promql_expr_test:
      - expr: round(1000 * webhook:admission_webhook_denials:ratio_rate5m)
        eval_time: 10m
        exp_samples:
          - {labels: '{job="op", admission_webhook_name="w"}', value: 250}
      - expr: round(1000 * webhook:admission_webhook_failures:ratio_rate5m)
        eval_time: 10m
        exp_samples:
          - {labels: '{job="op", admission_webhook_name="w"}', value: 100}
      - expr: round(1000 * webhook:admission_webhook_duration_seconds:p50_5m)
        eval_time: 10m
        exp_samples:
          - {labels: '{job="op", admission_webhook_name="w"}', value: 100}
      - expr: round(1000 * webhook:admission_webhook_duration_seconds:p90_5m)
        eval_time: 10m
        exp_samples:
          - {labels: '{job="op", admission_webhook_name="w"}', value: 820}
      - expr: round(1000 * webhook:admission_webhook_duration_seconds:p99_5m)
        eval_time: 10m
        exp_samples:
          - {labels: '{job="op", admission_webhook_name="w"}', value: 982}
      - expr: round(1000 * webhook:admission_webhook_transit_seconds:mean5m)
        eval_time: 10m
        exp_samples:
          - {labels: '{job="op", admission_webhook_name="w"}', value: 30}
      - expr: controller_runtime_webhook_admission_responses_total
        eval_time: 10m
        exp_samples:
          - {labels: 'controller_runtime_webhook_admission_responses_total{job="op", instance="a", webhook="w", allowed="false", admission_code="403"}', value: 250}

  - name: only allowed calls give ratios of zero
    interval: 1m
    input_series:
      - series: 'admission_webhook_requests_total{job="op", instance="a", admission_webhook_name="w", admission_outcome="allowed"}'
        values: 0+60x10
    promql_expr_test:
      - expr: round(1000 * webhook:admission_webhook_denials:ratio_rate5m)
        eval_time: 10m
        exp_samples:
          - {labels: '{job="op", admission_webhook_name="w"}', value: 0}
      - expr: round(1000 * webhook:admission_webhook_failures:ratio_rate5m)
        eval_time: 10m
        exp_samples:
          - {labels: '{job="op", admission_webhook_name="w"}', value: 0}
