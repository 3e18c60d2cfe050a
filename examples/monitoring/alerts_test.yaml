# promtool test rules alerts_test.yaml
# A case without exp_alerts expects the alert to be quiet.
rule_files: [alerts.yaml]
evaluation_interval: 1m
tests:
  - name: one failure fires and then clears; canceled calls never do
    interval: 1m
    input_series:
      - series: 'admission_webhook_failures_total{job="op", instance="a", admission_webhook_name="w", error_type="timeout"}'
        values: 0x19 1x20
      - series: 'admission_webhook_failures_total{job="op", instance="a", admission_webhook_name="w", error_type="canceled"}'
        values: 0+5x40
      - series: 'target_info{job="op", instance="a", service_instance_id="1"}'
        values: 1x40
    alert_rule_test:
      - {eval_time: 19m, alertname: AdmissionWebhookCallsFailing}
      - eval_time: 20m
        alertname: AdmissionWebhookCallsFailing
        exp_alerts:
          - exp_labels: {severity: warning, job: op, admission_webhook_name: w, error_type: timeout}
            exp_annotations:
              summary: Calls to w fail with timeout.
              runbook_url: https://github.com/otelwebhook/admission/blob/main/docs/runbook.md#admissionwebhookcallsfailing
      - {eval_time: 26m, alertname: AdmissionWebhookCallsFailing}

  - name: the first failure of a new pod, before its first scrape
    interval: 1m
    input_series:
      - series: 'admission_webhook_failures_total{job="op", instance="a", admission_webhook_name="w", error_type="timeout"}'
        values: _x20 1x20
    alert_rule_test:
      - eval_time: 20m
        alertname: AdmissionWebhookCallsFailing
        exp_alerts:
          - exp_labels: {severity: warning, job: op, admission_webhook_name: w, error_type: timeout}
            exp_annotations:
              summary: Calls to w fail with timeout.
              runbook_url: https://github.com/otelwebhook/admission/blob/main/docs/runbook.md#admissionwebhookcallsfailing
      - {eval_time: 26m, alertname: AdmissionWebhookCallsFailing}

  - name: the first failure after a restart that leaves the counter as it was
    interval: 1m
    input_series:
      - series: 'admission_webhook_failures_total{job="op", instance="a", admission_webhook_name="w", error_type="timeout"}'
        values: 1x40
      - series: 'target_info{job="op", instance="a", service_instance_id="1"}'
        values: 1x19 stale
      - series: 'target_info{job="op", instance="a", service_instance_id="2"}'
        values: _x20 1x20
    alert_rule_test:
      - {eval_time: 19m, alertname: AdmissionWebhookCallsFailing}
      - eval_time: 20m
        alertname: AdmissionWebhookCallsFailing
        exp_alerts:
          - exp_labels: {severity: warning, job: op, admission_webhook_name: w, error_type: timeout}
            exp_annotations:
              summary: Calls to w fail with timeout.
              runbook_url: https://github.com/otelwebhook/admission/blob/main/docs/runbook.md#admissionwebhookcallsfailing
      - {eval_time: 26m, alertname: AdmissionWebhookCallsFailing}

  - name: the first failure after a restart that lowers the counter
    interval: 1m
    input_series:
      - series: 'admission_webhook_failures_total{job="op", instance="a", admission_webhook_name="w", error_type="timeout"}'
        values: 7x19 1x20
    alert_rule_test:
      - {eval_time: 19m, alertname: AdmissionWebhookCallsFailing}
      - eval_time: 20m
        alertname: AdmissionWebhookCallsFailing
        exp_alerts:
          - exp_labels: {severity: warning, job: op, admission_webhook_name: w, error_type: timeout}
            exp_annotations:
              summary: Calls to w fail with timeout.
              runbook_url: https://github.com/otelwebhook/admission/blob/main/docs/runbook.md#admissionwebhookcallsfailing

  - name: a clean restart and a gap in scrapes are no failure
    interval: 1m
    input_series:
      - series: 'admission_webhook_failures_total{job="op", instance="a", admission_webhook_name="w", error_type="timeout"}'
        values: 7x9 stale _x9 7x9 0x10
      - series: 'target_info{job="op", instance="a", service_instance_id="1"}'
        values: 1x9 stale _x9 1x9 stale
      - series: 'target_info{job="op", instance="a", service_instance_id="2"}'
        values: _x30 1x10
    alert_rule_test:
      - {eval_time: 21m, alertname: AdmissionWebhookCallsFailing}
      - {eval_time: 31m, alertname: AdmissionWebhookCallsFailing}

  - name: the first discarded denial, among denials that are not
    interval: 1m
    input_series:
      - series: 'admission_webhook_requests_total{job="op", instance="a", admission_webhook_name="w", admission_allowed="false", admission_outcome="failed", error_type="uid_mismatch"}'
        values: _x20 1x20
      - series: 'admission_webhook_requests_total{job="op", instance="a", admission_webhook_name="w", admission_allowed="false", admission_outcome="failed", error_type="canceled"}'
        values: 0+1x40
      - series: 'admission_webhook_requests_total{job="op", instance="a", admission_webhook_name="w", admission_allowed="false", admission_outcome="denied"}'
        values: 0+9x40
      - series: 'admission_webhook_requests_total{job="op", instance="a", admission_webhook_name="w", admission_allowed="true", admission_outcome="failed", error_type="panic"}'
        values: 0+1x40
    alert_rule_test:
      - {eval_time: 19m, alertname: AdmissionWebhookDenialsDiscarded}
      - eval_time: 20m
        alertname: AdmissionWebhookDenialsDiscarded
        exp_alerts:
          - exp_labels: {severity: critical, job: op, admission_webhook_name: w, error_type: uid_mismatch}
            exp_annotations:
              summary: The API server discards denials of w over uid_mismatch.
              runbook_url: https://github.com/otelwebhook/admission/blob/main/docs/runbook.md#admissionwebhookdenialsdiscarded
      - {eval_time: 20m, alertname: AdmissionWebhookHandlerErrors}
      - {eval_time: 26m, alertname: AdmissionWebhookDenialsDiscarded}

  - name: the first handler error after a restart
    interval: 1m
    input_series:
      - series: 'admission_webhook_requests_total{job="op", instance="a", admission_webhook_name="w", admission_allowed="false", admission_outcome="denied", error_type="handler_error"}'
        values: 1x40
      - series: 'target_info{job="op", instance="a", service_instance_id="1"}'
        values: 1x19 stale
      - series: 'target_info{job="op", instance="a", service_instance_id="2"}'
        values: _x20 1x20
    alert_rule_test:
      - {eval_time: 19m, alertname: AdmissionWebhookHandlerErrors}
      - eval_time: 20m
        alertname: AdmissionWebhookHandlerErrors
        exp_alerts:
          - exp_labels: {severity: warning, job: op, admission_webhook_name: w, error_type: handler_error}
            exp_annotations:
              summary: w denies requests because of its own errors.
              runbook_url: https://github.com/otelwebhook/admission/blob/main/docs/runbook.md#admissionwebhookhandlererrors
      - {eval_time: 20m, alertname: AdmissionWebhookDenialsDiscarded}

  - name: a tenth of the calls become slow
    interval: 1m
    input_series:
      - series: 'admission_webhook_timeout_utilization_bucket{job="op", instance="a", admission_webhook_name="w", le="0.8"}'
        values: 0+100x20 2090+90x20
      - series: 'admission_webhook_timeout_utilization_bucket{job="op", instance="a", admission_webhook_name="w", le="0.9"}'
        values: 0+100x41
      - series: 'admission_webhook_timeout_utilization_bucket{job="op", instance="a", admission_webhook_name="w", le="+Inf"}'
        values: 0+100x41
    alert_rule_test:
      - {eval_time: 20m, alertname: AdmissionWebhookNearTimeout}
      - {eval_time: 25m, alertname: AdmissionWebhookNearTimeout}
      - eval_time: 35m
        alertname: AdmissionWebhookNearTimeout
        exp_alerts:
          - exp_labels: {severity: warning, job: op, admission_webhook_name: w}
            exp_annotations:
              summary: Over 1% of calls to w use more than 80% of their timeout.
              runbook_url: https://github.com/otelwebhook/admission/blob/main/docs/runbook.md#admissionwebhookneartimeout

  - name: one handler never returns
    interval: 1m
    input_series:
      - series: 'admission_webhook_active_requests{job="op", instance="a", admission_webhook_name="w"}'
        values: 0x9 1x30
    alert_rule_test:
      - {eval_time: 12m, alertname: AdmissionWebhookHandlersStuck}
      - eval_time: 25m
        alertname: AdmissionWebhookHandlersStuck
        exp_alerts:
          - exp_labels: {severity: warning, job: op, admission_webhook_name: w, instance: a}
            exp_annotations:
              summary: Handlers of w on a do not return.
              runbook_url: https://github.com/otelwebhook/admission/blob/main/docs/runbook.md#admissionwebhookhandlersstuck

  - name: always busy is not stuck, until handlers pile up
    interval: 1m
    input_series:
      - series: 'admission_webhook_active_requests{job="op", instance="a", admission_webhook_name="w"}'
        values: 4x19 9x20
      - series: 'admission_webhook_duration_seconds_sum{job="op", instance="a", admission_webhook_name="w"}'
        values: 0+240x40
    alert_rule_test:
      - {eval_time: 19m, alertname: AdmissionWebhookHandlersStuck}
      - eval_time: 35m
        alertname: AdmissionWebhookHandlersStuck
        exp_alerts:
          - exp_labels: {severity: warning, job: op, admission_webhook_name: w, instance: a}
            exp_annotations:
              summary: Handlers of w on a do not return.
              runbook_url: https://github.com/otelwebhook/admission/blob/main/docs/runbook.md#admissionwebhookhandlersstuck

  - name: denials go from 2% to a half
    interval: 1m
    input_series:
      - series: 'admission_webhook_responses_total{job="op", instance="a", admission_webhook_name="w", admission_allowed="true"}'
        values: 0+49x150
      - series: 'admission_webhook_responses_total{job="op", instance="a", admission_webhook_name="w", admission_allowed="false"}'
        values: 0+1x120 170+50x30
    alert_rule_test:
      - {eval_time: 120m, alertname: AdmissionWebhookDenialsJumped}
      - eval_time: 135m
        alertname: AdmissionWebhookDenialsJumped
        exp_alerts:
          - exp_labels: {severity: warning, job: op, admission_webhook_name: w}
            exp_annotations:
              summary: w denies far more than usual.
              runbook_url: https://github.com/otelwebhook/admission/blob/main/docs/runbook.md#admissionwebhookdenialsjumped

  - name: a new webhook denies half
    interval: 1m
    input_series:
      - series: 'admission_webhook_responses_total{job="op", instance="a", admission_webhook_name="w", admission_allowed="true"}'
        values: 0+10x20
      - series: 'admission_webhook_responses_total{job="op", instance="a", admission_webhook_name="w", admission_allowed="false"}'
        values: 0+10x20
    alert_rule_test:
      - eval_time: 15m
        alertname: AdmissionWebhookDenialsJumped
        exp_alerts:
          - exp_labels: {severity: warning, job: op, admission_webhook_name: w}
            exp_annotations:
              summary: w denies far more than usual.
              runbook_url: https://github.com/otelwebhook/admission/blob/main/docs/runbook.md#admissionwebhookdenialsjumped

  - name: a steady half is no jump
    interval: 1m
    input_series:
      - series: 'admission_webhook_responses_total{job="op", instance="a", admission_webhook_name="w", admission_allowed="true"}'
        values: 0+50x120
      - series: 'admission_webhook_responses_total{job="op", instance="a", admission_webhook_name="w", admission_allowed="false"}'
        values: 0+50x120
    alert_rule_test:
      - {eval_time: 120m, alertname: AdmissionWebhookDenialsJumped}

  - name: a few denials on a quiet webhook are no jump
    interval: 1m
    input_series:
      - series: 'admission_webhook_responses_total{job="op", instance="a", admission_webhook_name="w", admission_allowed="true"}'
        values: 0x120
      - series: 'admission_webhook_responses_total{job="op", instance="a", admission_webhook_name="w", admission_allowed="false"}'
        values: 0x99 3x20
    alert_rule_test:
      - {eval_time: 108m, alertname: AdmissionWebhookDenialsJumped}

  - name: traffic stops while probes go on
    interval: 1m
    input_series:
      - series: 'admission_webhook_requests_total{job="op", instance="a", admission_webhook_name="w", admission_outcome="allowed"}'
        values: 0+10x60 600x60
      - series: 'admission_webhook_requests_total{job="op", instance="a", admission_webhook_name="w", admission_outcome="invalid_request"}'
        values: 0+6x120
    alert_rule_test:
      - {eval_time: 85m, alertname: AdmissionWebhookTrafficStopped}
      - eval_time: 100m
        alertname: AdmissionWebhookTrafficStopped
        exp_alerts:
          - exp_labels: {severity: warning, job: op, admission_webhook_name: w}
            exp_annotations:
              summary: w has had no calls for 30 minutes.
              runbook_url: https://github.com/otelwebhook/admission/blob/main/docs/runbook.md#admissionwebhooktrafficstopped

  - name: the webhook is gone
    interval: 1m
    input_series:
      - series: 'admission_webhook_requests_total{job="op", instance="a", admission_webhook_name="w", admission_outcome="allowed"}'
        values: 0+10x60 stale
    alert_rule_test:
      - eval_time: 100m
        alertname: AdmissionWebhookTrafficStopped
        exp_alerts:
          - exp_labels: {severity: warning, job: op, admission_webhook_name: w}
            exp_annotations:
              summary: w has had no calls for 30 minutes.
              runbook_url: https://github.com/otelwebhook/admission/blob/main/docs/runbook.md#admissionwebhooktrafficstopped

  - name: a webhook that is seldom called
    interval: 1m
    input_series:
      - series: 'admission_webhook_requests_total{job="op", instance="a", admission_webhook_name="w", admission_outcome="allowed"}'
        values: 0+1x10 10x110
    alert_rule_test:
      - {eval_time: 100m, alertname: AdmissionWebhookTrafficStopped}

  - name: the API server fails open for the first time
    interval: 1m
    input_series:
      - series: 'apiserver_admission_webhook_fail_open_count{name="w", type="validating"}'
        values: _x20 1x20
      - series: 'apiserver_admission_webhook_request_total{name="w"}'
        values: 0+10x40
    alert_rule_test:
      - {eval_time: 19m, alertname: AdmissionWebhookFailingOpen}
      - eval_time: 20m
        alertname: AdmissionWebhookFailingOpen
        exp_alerts:
          - exp_labels: {severity: critical, name: w}
            exp_annotations:
              summary: The API server admits requests without a decision from w.
              runbook_url: https://github.com/otelwebhook/admission/blob/main/docs/runbook.md#admissionwebhookfailingopen
      - {eval_time: 23m, alertname: AdmissionWebhookUnreachable}
      - {eval_time: 26m, alertname: AdmissionWebhookFailingOpen}

  - name: unreachable under Fail, after a time of denials
    interval: 1m
    input_series:
      - series: 'apiserver_admission_webhook_request_total{name="w"}'
        values: 0+10x40
      - series: 'apiserver_admission_webhook_rejection_count{name="w", error_type="no_error"}'
        values: 0+10x19 190x20
      - series: 'apiserver_admission_webhook_rejection_count{name="w", error_type="calling_webhook_error"}'
        values: _x20 10+10x20
      - series: 'admission_webhook_failures_total{job="op", instance="a", admission_webhook_name="w", error_type="timeout"}'
        values: 0x40
    alert_rule_test:
      - {eval_time: 19m, alertname: AdmissionWebhookUnreachable}
      - eval_time: 27m
        alertname: AdmissionWebhookUnreachable
        exp_alerts:
          - exp_labels: {severity: critical, name: w}
            exp_annotations:
              summary: The API server cannot reach w.
              runbook_url: https://github.com/otelwebhook/admission/blob/main/docs/runbook.md#admissionwebhookunreachable

  - name: unreachable under Ignore
    interval: 1m
    input_series:
      - series: 'apiserver_admission_webhook_request_total{name="w"}'
        values: 0+10x20
      - series: 'apiserver_admission_webhook_fail_open_count{name="w", type="validating"}'
        values: 0+10x20
    alert_rule_test:
      - eval_time: 10m
        alertname: AdmissionWebhookUnreachable
        exp_alerts:
          - exp_labels: {severity: critical, name: w}
            exp_annotations:
              summary: The API server cannot reach w.
              runbook_url: https://github.com/otelwebhook/admission/blob/main/docs/runbook.md#admissionwebhookunreachable

  - name: reachable, but timing out
    interval: 1m
    input_series:
      - series: 'apiserver_admission_webhook_request_total{name="w"}'
        values: 0+10x20
      - series: 'apiserver_admission_webhook_fail_open_count{name="w", type="validating"}'
        values: 0+10x20
      - series: 'admission_webhook_failures_total{job="op", instance="a", admission_webhook_name="w", error_type="timeout"}'
        values: 0+10x20
    alert_rule_test:
      - {eval_time: 10m, alertname: AdmissionWebhookUnreachable}
