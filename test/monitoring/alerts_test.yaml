# promtool test rules alerts_test.yaml
# Each made-up history lists every alert that fires at any time in it.
rule_files: [../../examples/monitoring/alerts.yaml]
evaluation_interval: 1m
tests:
  - name: "a rolling restart"
    interval: 1m
    input_series:
      - {series: 'target_info{job="wh",instance="a",service_instance_id="a"}', values: 1x59 stale}
      - {series: 'admission_webhook_requests_total{job="wh",instance="a",admission_webhook_name="w",admission_allowed="true",admission_code="200",admission_outcome="allowed",admission_dry_run="false"}', values: 0+60x59 stale}
      - {series: 'admission_webhook_responses_total{job="wh",instance="a",admission_webhook_name="w",admission_allowed="true",admission_code="200"}', values: 0+60x59 stale}
      - {series: 'target_info{job="wh",instance="pod-b:9464",service_instance_id="b"}', values: _x59 1x60}
      - {series: 'admission_webhook_requests_total{job="wh",instance="pod-b:9464",admission_webhook_name="w",admission_allowed="true",admission_code="200",admission_outcome="allowed",admission_dry_run="false"}', values: _x59 0+60x60}
      - {series: 'admission_webhook_responses_total{job="wh",instance="pod-b:9464",admission_webhook_name="w",admission_allowed="true",admission_code="200"}', values: _x59 0+60x60}
    promql_expr_test:
      - expr: &fired group by (alertname) (count_over_time(ALERTS{alertstate="firing"}[1d]))
        eval_time: 120m

  - name: "Prometheus is down for 10 minutes; all failures are old"
    interval: 1m
    input_series:
      - {series: 'target_info{job="wh",instance="a",service_instance_id="a"}', values: 1x59 _x10 1x70}
      - {series: 'admission_webhook_failures_total{job="wh",instance="a",admission_webhook_name="w",error_type="uid_mismatch"}', values: 3x59 _x10 3x70}
      - {series: 'admission_webhook_requests_total{job="wh",instance="a",admission_webhook_name="w",admission_allowed="false",admission_code="403",admission_outcome="failed",error_type="uid_mismatch"}', values: 3x59 _x10 3x70}
      - {series: 'apiserver_admission_webhook_fail_open_count{job="apiserver",instance="api",name="w",type="admit",operation="CREATE"}', values: 3x59 _x10 3x70}
    promql_expr_test:
      - expr: *fired
        eval_time: 130m

  - name: "Prometheus is down for 70 minutes; all failures are old"
    interval: 1m
    input_series:
      - {series: 'target_info{job="wh",instance="a",service_instance_id="a"}', values: 1x59 _x70 1x70}
      - {series: 'admission_webhook_failures_total{job="wh",instance="a",admission_webhook_name="w",error_type="uid_mismatch"}', values: 3x59 _x70 3x70}
      - {series: 'admission_webhook_requests_total{job="wh",instance="a",admission_webhook_name="w",admission_allowed="false",admission_code="403",admission_outcome="failed",error_type="uid_mismatch"}', values: 3x59 _x70 3x70}
      - {series: 'apiserver_admission_webhook_fail_open_count{job="apiserver",instance="api",name="w",type="admit",operation="CREATE"}', values: 3x59 _x70 3x70}
    promql_expr_test:
      - expr: *fired
        eval_time: 190m

  - name: "the target gains a label; all failures are old"
    interval: 1m
    input_series:
      - {series: 'target_info{job="wh",instance="a",service_instance_id="a"}', values: 1x59 stale}
      - {series: 'admission_webhook_failures_total{job="wh",instance="a",admission_webhook_name="w",error_type="uid_mismatch"}', values: 3x59 stale}
      - {series: 'admission_webhook_requests_total{job="wh",instance="a",admission_webhook_name="w",admission_allowed="false",admission_code="403",admission_outcome="failed",error_type="uid_mismatch"}', values: 3x59 stale}
      - {series: 'target_info{job="wh",instance="a",team="shop",service_instance_id="a"}', values: _x60 1x60}
      - {series: 'admission_webhook_failures_total{job="wh",instance="a",team="shop",admission_webhook_name="w",error_type="uid_mismatch"}', values: _x60 3x60}
      - {series: 'admission_webhook_requests_total{job="wh",instance="a",team="shop",admission_webhook_name="w",admission_allowed="false",admission_code="403",admission_outcome="failed",error_type="uid_mismatch"}', values: _x60 3x60}
    promql_expr_test:
      - expr: *fired
        eval_time: 120m

  - name: "one deployment makes 400 calls to a hook that is otherwise idle"
    interval: 1m
    input_series:
      - {series: 'target_info{job="wh",instance="a",service_instance_id="a"}', values: 1x520}
      - {series: 'admission_webhook_requests_total{job="wh",instance="a",admission_webhook_name="w",admission_allowed="true",admission_code="200",admission_outcome="allowed",admission_dry_run="false"}', values: 0x59 80+80x4 400x455}
      - {series: 'admission_webhook_responses_total{job="wh",instance="a",admission_webhook_name="w",admission_allowed="true",admission_code="200"}', values: 0x59 80+80x4 400x455}
    promql_expr_test:
      - expr: *fired
        eval_time: 520m

  - name: "a scanner sends 150 GETs"
    interval: 1m
    input_series:
      - {series: 'target_info{job="wh",instance="a",service_instance_id="a"}', values: 1x180}
      - {series: 'admission_webhook_requests_total{job="wh",instance="a",admission_webhook_name="w",admission_allowed="true",admission_code="200",admission_outcome="allowed",admission_dry_run="false"}', values: 0+1x180}
      - {series: 'admission_webhook_responses_total{job="wh",instance="a",admission_webhook_name="w",admission_allowed="true",admission_code="200"}', values: 0+1x180}
      - {series: 'admission_webhook_responses_total{job="wh",instance="a",admission_webhook_name="w",admission_allowed="false",admission_code="400"}', values: 0x119 50+50x2 150x57}
      - {series: 'admission_webhook_requests_total{job="wh",instance="a",admission_webhook_name="w",admission_allowed="false",admission_code="400",admission_outcome="invalid_request"}', values: _x120 50+50x2 150x57}
    promql_expr_test:
      - expr: *fired
        eval_time: 180m

  - name: "a pipeline's dry runs are denied"
    interval: 1m
    input_series:
      - {series: 'target_info{job="wh",instance="a",service_instance_id="a"}', values: 1x180}
      - {series: 'admission_webhook_requests_total{job="wh",instance="a",admission_webhook_name="w",admission_allowed="true",admission_code="200",admission_outcome="allowed",admission_dry_run="false"}', values: 0+1x180}
      - {series: 'admission_webhook_responses_total{job="wh",instance="a",admission_webhook_name="w",admission_allowed="true",admission_code="200"}', values: 0+1x180}
      - {series: 'admission_webhook_responses_total{job="wh",instance="a",admission_webhook_name="w",admission_allowed="false",admission_code="403"}', values: 0x119 20+20x60}
      - {series: 'admission_webhook_requests_total{job="wh",instance="a",admission_webhook_name="w",admission_allowed="false",admission_code="403",admission_outcome="denied",admission_dry_run="true"}', values: _x120 20+20x60}
    promql_expr_test:
      - expr: *fired
        eval_time: 180m

  - name: "one user interrupts kubectl"
    interval: 1m
    input_series:
      - {series: 'target_info{job="wh",instance="a",service_instance_id="a"}', values: 1x120}
      - {series: 'admission_webhook_requests_total{job="wh",instance="a",admission_webhook_name="w",admission_allowed="true",admission_code="200",admission_outcome="allowed",admission_dry_run="false"}', values: 0+60x120}
      - {series: 'admission_webhook_responses_total{job="wh",instance="a",admission_webhook_name="w",admission_allowed="true",admission_code="200"}', values: 0+60x120}
      - {series: 'admission_webhook_failures_total{job="wh",instance="a",admission_webhook_name="w",error_type="canceled"}', values: 0x59 1x60}
      - {series: 'admission_webhook_requests_total{job="wh",instance="a",admission_webhook_name="w",admission_outcome="failed",error_type="canceled"}', values: _x60 1x60}
    promql_expr_test:
      - expr: *fired
        eval_time: 120m

  - name: "one timeout"
    interval: 1m
    input_series:
      - {series: 'target_info{job="wh",instance="a",service_instance_id="a"}', values: 1x120}
      - {series: 'admission_webhook_requests_total{job="wh",instance="a",admission_webhook_name="w",admission_allowed="true",admission_code="200",admission_outcome="allowed",admission_dry_run="false"}', values: 0+60x120}
      - {series: 'admission_webhook_responses_total{job="wh",instance="a",admission_webhook_name="w",admission_allowed="true",admission_code="200"}', values: 0+60x120}
      - {series: 'admission_webhook_failures_total{job="wh",instance="a",admission_webhook_name="w",error_type="timeout"}', values: 0x59 1x60}
      - {series: 'admission_webhook_requests_total{job="wh",instance="a",admission_webhook_name="w",admission_outcome="failed",error_type="timeout"}', values: _x60 1x60}
    promql_expr_test:
      - expr: *fired
        eval_time: 120m
        exp_samples:
          - {labels: '{alertname="AdmissionWebhookCallsFailing"}', value: 1}
    alert_rule_test:
      - eval_time: 60m
        alertname: AdmissionWebhookCallsFailing
        exp_alerts:
          - exp_labels: {severity: warning, job: wh, admission_webhook_name: w, error_type: timeout}
            exp_annotations:
              summary: Calls to w fail with timeout.
              runbook_url: https://github.com/otelwebhook/admission/blob/main/docs/runbook.md#admissionwebhookcallsfailing
      - {eval_time: 66m, alertname: AdmissionWebhookCallsFailing}

  - name: "500 timeouts while the overloaded pod misses five scrapes"
    interval: 1m
    input_series:
      - {series: 'target_info{job="wh",instance="a",service_instance_id="a"}', values: 1x59 stale _x4 1x55}
      - {series: 'admission_webhook_failures_total{job="wh",instance="a",admission_webhook_name="w",error_type="timeout"}', values: 0x59 stale _x4 500x55}
    promql_expr_test:
      - expr: *fired
        eval_time: 120m
        exp_samples:
          - {labels: '{alertname="AdmissionWebhookCallsFailing"}', value: 1}
          - {labels: '{alertname="AdmissionWebhookErrorBudgetBurning"}', value: 1}

  - name: "30% of calls end as canceled for an hour"
    interval: 1m
    input_series:
      - {series: 'target_info{job="wh",instance="a",service_instance_id="a"}', values: 1x120}
      - {series: 'admission_webhook_requests_total{job="wh",instance="a",admission_webhook_name="w",admission_allowed="true",admission_code="200",admission_outcome="allowed",admission_dry_run="false"}', values: 0+70x120}
      - {series: 'admission_webhook_responses_total{job="wh",instance="a",admission_webhook_name="w",admission_allowed="true",admission_code="200"}', values: 0+70x120}
      - {series: 'admission_webhook_failures_total{job="wh",instance="a",admission_webhook_name="w",error_type="canceled"}', values: 0x59 30+30x60}
      - {series: 'admission_webhook_requests_total{job="wh",instance="a",admission_webhook_name="w",admission_outcome="failed",error_type="canceled"}', values: _x60 30+30x60}
    promql_expr_test:
      - expr: *fired
        eval_time: 120m
        exp_samples:
          - {labels: '{alertname="AdmissionWebhookCallsCanceled"}', value: 1}

  - name: "one of three replicas has a bad certificate, under Fail"
    interval: 1m
    input_series:
      - {series: 'target_info{job="wh",instance="a",service_instance_id="a"}', values: 1x120}
      - {series: 'admission_webhook_requests_total{job="wh",instance="a",admission_webhook_name="w",admission_allowed="true",admission_code="200",admission_outcome="allowed",admission_dry_run="false"}', values: 0+67x120}
      - {series: 'admission_webhook_responses_total{job="wh",instance="a",admission_webhook_name="w",admission_allowed="true",admission_code="200"}', values: 0+67x120}
      - {series: 'apiserver_admission_webhook_request_total{job="apiserver",instance="api",name="w",type="admit",operation="CREATE",code="200",rejected="false"}', values: 0+67x120}
      - {series: 'apiserver_admission_webhook_request_total{job="apiserver",instance="api",name="w",type="admit",operation="CREATE",code="503",rejected="true"}', values: _x60 33+33x60}
      - {series: 'apiserver_admission_webhook_rejection_count{job="apiserver",instance="api",name="w",type="admit",operation="CREATE",error_type="calling_webhook_error",rejection_code="503"}', values: _x60 33+33x60}
    promql_expr_test:
      - expr: *fired
        eval_time: 120m
        exp_samples:
          - {labels: '{alertname="AdmissionWebhookFailingAtAPIServer"}', value: 1}
          - {labels: '{alertname="AdmissionWebhookUnreachable"}', value: 1}

  - name: "the same, with API server metrics that came through OTLP"
    interval: 1m
    input_series:
      - {series: 'target_info{job="wh",instance="a",service_instance_id="a"}', values: 1x120}
      - {series: 'admission_webhook_requests_total{job="wh",instance="a",admission_webhook_name="w",admission_allowed="true",admission_code="200",admission_outcome="allowed",admission_dry_run="false"}', values: 0+67x120}
      - {series: 'admission_webhook_responses_total{job="wh",instance="a",admission_webhook_name="w",admission_allowed="true",admission_code="200"}', values: 0+67x120}
      - {series: 'apiserver_admission_webhook_request_total{job="apiserver",instance="api",name="w",type="admit",operation="CREATE",code="200",rejected="false"}', values: 0+67x120}
      - {series: 'apiserver_admission_webhook_request_total{job="apiserver",instance="api",name="w",type="admit",operation="CREATE",code="503",rejected="true"}', values: _x60 33+33x60}
      - {series: 'apiserver_admission_webhook_rejection_count_total{job="apiserver",instance="api",name="w",type="admit",operation="CREATE",error_type="calling_webhook_error",rejection_code="503"}', values: _x60 33+33x60}
    promql_expr_test:
      - expr: *fired
        eval_time: 120m
        exp_samples:
          - {labels: '{alertname="AdmissionWebhookFailingAtAPIServer"}', value: 1}
          - {labels: '{alertname="AdmissionWebhookUnreachable"}', value: 1}

  - name: "nothing listens for a minute of a rollout, under Fail"
    interval: 1m
    input_series:
      - {series: 'target_info{job="wh",instance="a",service_instance_id="a"}', values: 1x120}
      - {series: 'admission_webhook_requests_total{job="wh",instance="a",admission_webhook_name="w",admission_allowed="true",admission_code="200",admission_outcome="allowed",admission_dry_run="false"}', values: 0+20x59 1180+20x60}
      - {series: 'admission_webhook_responses_total{job="wh",instance="a",admission_webhook_name="w",admission_allowed="true",admission_code="200"}', values: 0+20x59 1180+20x60}
      - {series: 'apiserver_admission_webhook_request_total{job="apiserver",instance="api",name="w",type="admit",operation="CREATE",code="200",rejected="false"}', values: 0+20x59 1180+20x60}
      - {series: 'apiserver_admission_webhook_request_total{job="apiserver",instance="api",name="w",type="admit",operation="CREATE",code="503",rejected="true"}', values: _x60 20x60}
      - {series: 'apiserver_admission_webhook_rejection_count{job="apiserver",instance="api",name="w",type="admit",operation="CREATE",error_type="calling_webhook_error",rejection_code="503"}', values: _x60 20x60}
    promql_expr_test:
      - expr: *fired
        eval_time: 120m
        exp_samples:
          - {labels: '{alertname="AdmissionWebhookErrorBudgetBurning"}', value: 1}
          - {labels: '{alertname="AdmissionWebhookFailingAtAPIServer"}', value: 1}

  - name: "an unwrapped hook's patch never applies"
    interval: 1m
    input_series:
      - {series: 'apiserver_admission_webhook_request_total{job="apiserver",instance="api",name="w",type="admit",operation="CREATE",code="200",rejected="false"}', values: 0+20x59 1180x60}
      - {series: 'apiserver_admission_webhook_request_total{job="apiserver",instance="api",name="w",type="admit",operation="CREATE",code="0",rejected="true"}', values: _x60 20+20x60}
      - {series: 'apiserver_admission_webhook_rejection_count{job="apiserver",instance="api",name="w",type="admit",operation="CREATE",error_type="apiserver_internal_error",rejection_code="0"}', values: _x60 20+20x60}
    promql_expr_test:
      - expr: *fired
        eval_time: 120m
        exp_samples:
          - {labels: '{alertname="AdmissionWebhookErrorBudgetBurning"}', value: 1}
          - {labels: '{alertname="AdmissionWebhookFailingAtAPIServer"}', value: 1}

  - name: "40 writes fail open at once, 20 minutes after an API server restart"
    interval: 1m
    input_series:
      - {series: 'apiserver_admission_webhook_fail_open_count{job="apiserver",instance="api",name="w",type="admit",operation="CREATE"}', values: 2x59 stale _x20 40x70}
    promql_expr_test:
      - expr: *fired
        eval_time: 150m
        exp_samples:
          - {labels: '{alertname="AdmissionWebhookFailingAtAPIServer"}', value: 1}
          - {labels: '{alertname="AdmissionWebhookFailingOpen"}', value: 1}

  - name: "the first failure of a new pod, before its first scrape"
    interval: 1m
    input_series:
      - {series: 'admission_webhook_failures_total{job="wh",instance="a",admission_webhook_name="w",error_type="timeout"}', values: _x20 1x20}
    promql_expr_test:
      - expr: *fired
        eval_time: 40m
        exp_samples:
          - {labels: '{alertname="AdmissionWebhookCallsFailing"}', value: 1}

  - name: "a restart with a fixed instance ID leaves the counter as it was"
    interval: 1m
    input_series:
      - {series: 'target_info{job="wh",instance="a",service_instance_id="x"}', values: 1x60}
      - {series: 'admission_webhook_start_time_seconds{job="wh",instance="a"}', values: '-9000x29 1790x30'}
      - {series: 'admission_webhook_failures_total{job="wh",instance="a",admission_webhook_name="w",error_type="timeout"}', values: 1x60}
    promql_expr_test:
      - expr: *fired
        eval_time: 60m
        exp_samples:
          - {labels: '{alertname="AdmissionWebhookCallsFailing"}', value: 1}

  - name: "a restart with a new instance ID leaves the counter as it was"
    interval: 1m
    input_series:
      - {series: 'target_info{job="wh",instance="a",service_instance_id="x"}', values: 1x29 stale}
      - {series: 'target_info{job="wh",instance="a",service_instance_id="y"}', values: _x30 1x30}
      - {series: 'admission_webhook_failures_total{job="wh",instance="a",admission_webhook_name="w",error_type="timeout"}', values: 1x60}
    promql_expr_test:
      - expr: *fired
        eval_time: 60m
        exp_samples:
          - {labels: '{alertname="AdmissionWebhookCallsFailing"}', value: 1}

  - name: "after a restart a series comes back later, with its old value"
    interval: 1m
    input_series:
      - {series: 'admission_webhook_start_time_seconds{job="wh",instance="a"}', values: '-9000x29 1790x30'}
      - {series: 'admission_webhook_responses_total{job="wh",instance="a",admission_webhook_name="w",admission_allowed="true",admission_code="200"}', values: 0+60x120}
      - {series: 'admission_webhook_requests_total{job="wh",instance="a",admission_webhook_name="w",admission_outcome="denied",error_type="handler_error"}', values: 1x29 stale _x20 1x9}
    promql_expr_test:
      - expr: *fired
        eval_time: 60m
        exp_samples:
          - {labels: '{alertname="AdmissionWebhookHandlerErrors"}', value: 1}

  - name: "over OTLP, the series of the ended process linger"
    interval: 1m
    input_series:
      - {series: 'admission_webhook_start_time_seconds{job="wh",instance="a"}', values: '-9000x29 1790x30'}
      - {series: 'admission_webhook_requests_total{job="wh",instance="a",admission_webhook_name="w",admission_outcome="denied",error_type="handler_error"}', values: 4x29}
    promql_expr_test:
      - expr: *fired
        eval_time: 60m

  - name: "a restart and a failure during an hour without scrapes"
    interval: 1m
    input_series:
      - {series: 'admission_webhook_start_time_seconds{job="wh",instance="a"}', values: '-9000x29 _x60 2400x30'}
      - {series: 'admission_webhook_failures_total{job="wh",instance="a",admission_webhook_name="w",error_type="timeout"}', values: 1x29 _x60 1x30}
    promql_expr_test:
      - expr: *fired
        eval_time: 120m
        exp_samples:
          - {labels: '{alertname="AdmissionWebhookCallsFailing"}', value: 1}

  - name: "an old process gets another instance label"
    interval: 1m
    input_series:
      - {series: 'admission_webhook_start_time_seconds{job="wh",instance="a"}', values: '-9000x29 stale'}
      - {series: 'admission_webhook_failures_total{job="wh",instance="a",admission_webhook_name="w",error_type="timeout"}', values: 3x29 stale}
      - {series: 'admission_webhook_start_time_seconds{job="wh",instance="b"}', values: _x30 -9000x30}
      - {series: 'admission_webhook_failures_total{job="wh",instance="b",admission_webhook_name="w",error_type="timeout"}', values: _x30 3x30}
    promql_expr_test:
      - expr: *fired
        eval_time: 60m

  - name: "an old process is scraped for the first time"
    interval: 1m
    input_series:
      - {series: 'admission_webhook_start_time_seconds{job="wh",instance="a"}', values: _x30 -9000x30}
      - {series: 'admission_webhook_failures_total{job="wh",instance="a",admission_webhook_name="w",error_type="timeout"}', values: _x30 3x30}
    promql_expr_test:
      - expr: *fired
        eval_time: 60m

  - name: "a new label overlaps with the old series"
    interval: 1m
    input_series:
      - {series: 'admission_webhook_failures_total{job="wh",instance="a",admission_webhook_name="w",error_type="timeout"}', values: 3x29}
      - {series: 'admission_webhook_failures_total{job="wh",instance="a",admission_webhook_name="w",error_type="timeout",team="shop"}', values: _x30 3x30}
    promql_expr_test:
      - expr: *fired
        eval_time: 60m

  - name: "no scrapes for nine hours on a busy hook"
    interval: 1m
    input_series:
      - {series: 'admission_webhook_responses_total{job="wh",instance="a",admission_webhook_name="w",admission_allowed="true",admission_code="200"}', values: 0+60x119 _x540 39600+60x60}
      - {series: 'admission_webhook_failures_total{job="wh",instance="a",admission_webhook_name="w",error_type="timeout"}', values: 3x119 _x540 3x60}
    promql_expr_test:
      - expr: *fired
        eval_time: 720m

  - name: "one write gets in unchecked"
    interval: 1m
    input_series:
      - {series: 'admission_webhook_responses_total{job="wh",instance="a",admission_webhook_name="w",admission_allowed="true",admission_code="200"}', values: 0+60x120}
      - {series: 'admission_webhook_failures_total{job="wh",instance="a",admission_webhook_name="w",error_type="timeout"}', values: 0x29 1x30}
      - {series: 'admission_webhook_requests_total{job="wh",instance="a",admission_webhook_name="w",admission_outcome="failed",error_type="timeout",admission_failed_open="true"}', values: _x30 1x30}
      - {series: 'apiserver_admission_webhook_fail_open_count{job="apiserver",instance="api",name="w"}', values: _x30 1x30}
    promql_expr_test:
      - expr: *fired
        eval_time: 60m
        exp_samples:
          - {labels: '{alertname="AdmissionWebhookCallsFailing"}', value: 1}

  - name: "a second one, a quarter of an hour later"
    interval: 1m
    input_series:
      - {series: 'admission_webhook_responses_total{job="wh",instance="a",admission_webhook_name="w",admission_allowed="true",admission_code="200"}', values: 0+60x120}
      - {series: 'admission_webhook_failures_total{job="wh",instance="a",admission_webhook_name="w",error_type="timeout"}', values: 0x29 1x14 2x15}
      - {series: 'admission_webhook_requests_total{job="wh",instance="a",admission_webhook_name="w",admission_outcome="failed",error_type="timeout",admission_failed_open="true"}', values: _x30 1x14 2x15}
    promql_expr_test:
      - expr: *fired
        eval_time: 60m
        exp_samples:
          - {labels: '{alertname="AdmissionWebhookCallsFailing"}', value: 1}
          - {labels: '{alertname="AdmissionWebhookFailingOpen"}', value: 1}

  - name: "the API server's fail-opens are writes that missed their own deadline"
    interval: 1m
    input_series:
      - {series: 'admission_webhook_responses_total{job="wh",instance="a",admission_webhook_name="w",admission_allowed="true",admission_code="200"}', values: 0+6000x60}
      - {series: 'admission_webhook_failures_total{job="wh",instance="a",admission_webhook_name="w",error_type="timeout"}', values: 0x29 3x30}
      - {series: 'admission_webhook_requests_total{job="wh",instance="a",admission_webhook_name="w",admission_outcome="failed",error_type="timeout",admission_failed_open="false"}', values: _x30 3x30}
      - {series: 'apiserver_admission_webhook_fail_open_count{job="apiserver",instance="api",name="w"}', values: _x30 3x30}
    promql_expr_test:
      - expr: *fired
        eval_time: 60m
        exp_samples:
          - {labels: '{alertname="AdmissionWebhookCallsFailing"}', value: 1}

  - name: "half of all calls time out under Ignore"
    interval: 1m
    input_series:
      - {series: 'admission_webhook_responses_total{job="wh",instance="a",admission_webhook_name="w",admission_allowed="true",admission_code="200"}', values: 0+60x120}
      - {series: 'admission_webhook_failures_total{job="wh",instance="a",admission_webhook_name="w",error_type="timeout"}', values: 0x59 60+60x20 1260x40}
      - {series: 'admission_webhook_requests_total{job="wh",instance="a",admission_webhook_name="w",admission_outcome="failed",error_type="timeout",admission_failed_open="true"}', values: _x60 60+60x20 1260x40}
      - {series: 'apiserver_admission_webhook_request_total{job="apiserver",instance="api",name="w"}', values: 0+120x120}
      - {series: 'apiserver_admission_webhook_fail_open_count{job="apiserver",instance="api",name="w"}', values: _x60 60+60x20 1260x40}
    promql_expr_test:
      - expr: *fired
        eval_time: 120m
        exp_samples:
          - {labels: '{alertname="AdmissionWebhookCallsFailing"}', value: 1}
          - {labels: '{alertname="AdmissionWebhookFailingOpen"}', value: 1}

  - name: "half of all calls arrive and time out under Fail"
    interval: 1m
    input_series:
      - {series: 'admission_webhook_responses_total{job="wh",instance="a",admission_webhook_name="w",admission_allowed="true",admission_code="200"}', values: 0+60x120}
      - {series: 'admission_webhook_failures_total{job="wh",instance="a",admission_webhook_name="w",error_type="timeout"}', values: 0x60 60+60x60}
      - {series: 'apiserver_admission_webhook_request_total{job="apiserver",instance="api",name="w"}', values: 0+120x120}
      - {series: 'apiserver_admission_webhook_rejection_count{job="apiserver",instance="api",name="w",error_type="calling_webhook_error"}', values: _x60 60+60x60}
    promql_expr_test:
      - expr: *fired
        eval_time: 120m
        exp_samples:
          - {labels: '{alertname="AdmissionWebhookCallsFailing"}', value: 1}
          - {labels: '{alertname="AdmissionWebhookErrorBudgetBurning"}', value: 1}
          - {labels: '{alertname="AdmissionWebhookFailingAtAPIServer"}', value: 1}

  - name: "calls arrive and lose their connections"
    interval: 1m
    input_series:
      - {series: 'admission_webhook_responses_total{job="wh",instance="a",admission_webhook_name="w",admission_allowed="true",admission_code="200"}', values: 0+60x120}
      - {series: 'admission_webhook_failures_total{job="wh",instance="a",admission_webhook_name="w",error_type="canceled"}', values: 0x59 60+60x60}
      - {series: 'apiserver_admission_webhook_request_total{job="apiserver",instance="api",name="w"}', values: 0+120x120}
      - {series: 'apiserver_admission_webhook_rejection_count{job="apiserver",instance="api",name="w",error_type="calling_webhook_error"}', values: _x60 60+60x60}
    promql_expr_test:
      - expr: *fired
        eval_time: 120m
        exp_samples:
          - {labels: '{alertname="AdmissionWebhookCallsCanceled"}', value: 1}
          - {labels: '{alertname="AdmissionWebhookErrorBudgetBurning"}', value: 1}
          - {labels: '{alertname="AdmissionWebhookFailingAtAPIServer"}', value: 1}

  - name: "an overloaded replica cannot be scraped"
    interval: 1m
    input_series:
      - {series: 'admission_webhook_responses_total{job="wh",instance="a",admission_webhook_name="w",admission_allowed="true",admission_code="200"}', values: 0+60x120}
      - {series: 'admission_webhook_responses_total{job="wh",instance="b",admission_webhook_name="w",admission_allowed="true",admission_code="200"}', values: 0+60x59 stale}
      - {series: 'apiserver_admission_webhook_request_total{job="apiserver",instance="api",name="w"}', values: 0+120x120}
      - {series: 'apiserver_admission_webhook_rejection_count{job="apiserver",instance="api",name="w",error_type="calling_webhook_error"}', values: _x60 60+60x8 540x52}
    promql_expr_test:
      - expr: *fired
        eval_time: 120m
        exp_samples:
          - {labels: '{alertname="AdmissionWebhookErrorBudgetBurning"}', value: 1}
          - {labels: '{alertname="AdmissionWebhookFailingAtAPIServer"}', value: 1}

  - name: "an unwrapped hook times out"
    interval: 1m
    input_series:
      - {series: 'apiserver_admission_webhook_request_total{job="apiserver",instance="api",name="w"}', values: 0+60x120}
      - {series: 'apiserver_admission_webhook_rejection_count{job="apiserver",instance="api",name="w",error_type="calling_webhook_error"}', values: _x60 30+30x60}
    promql_expr_test:
      - expr: *fired
        eval_time: 120m
        exp_samples:
          - {labels: '{alertname="AdmissionWebhookErrorBudgetBurning"}', value: 1}
          - {labels: '{alertname="AdmissionWebhookFailingAtAPIServer"}', value: 1}

  - name: "a slow burn of 1%"
    interval: 1m
    input_series:
      - {series: 'admission_webhook_responses_total{job="wh",instance="a",admission_webhook_name="w",admission_allowed="true",admission_code="200"}', values: 0+99x480}
      - {series: 'admission_webhook_failures_total{job="wh",instance="a",admission_webhook_name="w",error_type="timeout"}', values: 0x59 1+1x420}
    promql_expr_test:
      - expr: *fired
        eval_time: 480m
        exp_samples:
          - {labels: '{alertname="AdmissionWebhookCallsFailing"}', value: 1}
          - {labels: '{alertname="AdmissionWebhookErrorBudgetBurning"}', value: 1}

  - name: "failures within the objective"
    interval: 1m
    input_series:
      - {series: 'admission_webhook_responses_total{job="wh",instance="a",admission_webhook_name="w",admission_allowed="true",admission_code="200"}', values: 0+2000x240}
      - {series: 'admission_webhook_failures_total{job="wh",instance="a",admission_webhook_name="w",error_type="timeout"}', values: 0+1x240}
    promql_expr_test:
      - expr: *fired
        eval_time: 240m
        exp_samples:
          - {labels: '{alertname="AdmissionWebhookCallsFailing"}', value: 1}

  - name: "the certificate is rotated to another CA"
    interval: 1m
    input_series:
      - {series: 'admission_webhook_responses_total{job="wh",instance="a",admission_webhook_name="w",admission_allowed="true",admission_code="200"}', values: 0+60x59 3540x60}
      - {series: 'admission_webhook_certificate_trusted{job="wh",instance="a",admission_webhook_name="w"}', values: 1x59 0x20 1x40}
      - {series: 'apiserver_admission_webhook_request_total{job="apiserver",instance="api",name="w"}', values: 0+60x120}
      - {series: 'apiserver_admission_webhook_rejection_count{job="apiserver",instance="api",name="w",error_type="calling_webhook_error"}', values: _x60 60+60x20 1260x40}
    promql_expr_test:
      - expr: *fired
        eval_time: 120m
        exp_samples:
          - {labels: '{alertname="AdmissionWebhookCertificateUntrusted"}', value: 1}
          - {labels: '{alertname="AdmissionWebhookFailingAtAPIServer"}', value: 1}

  - name: "the caBundle follows a rotation within a minute"
    interval: 1m
    input_series:
      - {series: 'admission_webhook_certificate_trusted{job="wh",instance="a",admission_webhook_name="w"}', values: 1x29 0 1x30}
    promql_expr_test:
      - expr: *fired
        eval_time: 60m

  - name: "a certificate for 90 days has three left"
    interval: 1m
    input_series:
      - {series: 'admission_webhook_certificate_expiration_seconds{job="wh",instance="a"}', values: 259200x30}
      - {series: 'admission_webhook_certificate_lifetime_seconds{job="wh",instance="a"}', values: 7776000x30}
    promql_expr_test:
      - expr: *fired
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="AdmissionWebhookCertificateExpiring"}', value: 1}

  - name: "the same, with no lifetime stored"
    interval: 1m
    input_series:
      - {series: 'admission_webhook_certificate_expiration_seconds{job="wh",instance="a"}', values: 259200x30}
    promql_expr_test:
      - expr: *fired
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="AdmissionWebhookCertificateExpiring"}', value: 1}

  - name: "a certificate for a week has three days left"
    interval: 1m
    input_series:
      - {series: 'admission_webhook_certificate_expiration_seconds{job="wh",instance="a"}', values: 259200x30}
      - {series: 'admission_webhook_certificate_lifetime_seconds{job="wh",instance="a"}', values: 604800x30}
    promql_expr_test:
      - expr: *fired
        eval_time: 30m

  - name: "a certificate for an hour is renewed every 40 minutes"
    interval: 1m
    input_series:
      - {series: 'admission_webhook_certificate_expiration_seconds{job="wh",instance="a"}', values: 3600x39 6000x39 8400x39}
    promql_expr_test:
      - expr: *fired
        eval_time: 119m

  - name: "its renewal stops"
    interval: 1m
    input_series:
      - {series: 'admission_webhook_certificate_expiration_seconds{job="wh",instance="a"}', values: 3600x39 6000x60}
      - {series: 'admission_webhook_certificate_lifetime_seconds{job="wh",instance="a"}', values: 3600x100}
    promql_expr_test:
      - expr: *fired
        eval_time: 100m
        exp_samples:
          - {labels: '{alertname="AdmissionWebhookCertificateExpiring"}', value: 1}

  - name: "a denial is discarded"
    interval: 1m
    input_series:
      - {series: 'admission_webhook_responses_total{job="wh",instance="a",admission_webhook_name="w",admission_allowed="true",admission_code="200"}', values: 0+60x120}
      - {series: 'admission_webhook_failures_total{job="wh",instance="a",admission_webhook_name="w",error_type="uid_mismatch"}', values: 0x29 1x30}
      - {series: 'admission_webhook_requests_total{job="wh",instance="a",admission_webhook_name="w",admission_outcome="failed",admission_allowed="false",error_type="uid_mismatch"}', values: _x30 1x30}
    promql_expr_test:
      - expr: *fired
        eval_time: 60m
        exp_samples:
          - {labels: '{alertname="AdmissionWebhookCallsFailing"}', value: 1}
          - {labels: '{alertname="AdmissionWebhookDenialsDiscarded"}', value: 1}

  - name: "one handler is stuck on a busy hook"
    interval: 1m
    input_series:
      - {series: 'admission_webhook_abandoned_requests{job="wh",instance="a",admission_webhook_name="w"}', values: 0x29 1x30}
      - {series: 'admission_webhook_active_requests{job="wh",instance="a",admission_webhook_name="w"}', values: 8x60}
      - {series: 'admission_webhook_duration_seconds_sum{job="wh",instance="a",admission_webhook_name="w"}', values: 0+480x60}
    promql_expr_test:
      - expr: *fired
        eval_time: 60m
        exp_samples:
          - {labels: '{alertname="AdmissionWebhookHandlersStuck"}', value: 1}

  - name: "a handler outlives its call by a minute"
    interval: 1m
    input_series:
      - {series: 'admission_webhook_abandoned_requests{job="wh",instance="a",admission_webhook_name="w"}', values: 0x29 1 0x30}
      - {series: 'admission_webhook_active_requests{job="wh",instance="a",admission_webhook_name="w"}', values: 8x60}
      - {series: 'admission_webhook_duration_seconds_sum{job="wh",instance="a",admission_webhook_name="w"}', values: 0+480x60}
    promql_expr_test:
      - expr: *fired
        eval_time: 60m

  - name: "a handler runs for ever on an idle hook"
    interval: 1m
    input_series:
      - {series: 'admission_webhook_active_requests{job="wh",instance="a",admission_webhook_name="w"}', values: 0x29 1x30}
    promql_expr_test:
      - expr: *fired
        eval_time: 60m
        exp_samples:
          - {labels: '{alertname="AdmissionWebhookHandlersStuck"}', value: 1}

  - name: "5% of calls are near their timeout"
    interval: 1m
    input_series:
      - {series: 'admission_webhook_timeout_utilization_bucket{job="wh",instance="a",admission_webhook_name="w",le="0.8"}', values: 0+95x60}
      - {series: 'admission_webhook_timeout_utilization_bucket{job="wh",instance="a",admission_webhook_name="w",le="0.9"}', values: 0+100x60}
      - {series: 'admission_webhook_timeout_utilization_bucket{job="wh",instance="a",admission_webhook_name="w",le="+Inf"}', values: 0+100x60}
    promql_expr_test:
      - expr: *fired
        eval_time: 60m
        exp_samples:
          - {labels: '{alertname="AdmissionWebhookNearTimeout"}', value: 1}

  - name: "none is"
    interval: 1m
    input_series:
      - {series: 'admission_webhook_timeout_utilization_bucket{job="wh",instance="a",admission_webhook_name="w",le="0.8"}', values: 0+100x60}
      - {series: 'admission_webhook_timeout_utilization_bucket{job="wh",instance="a",admission_webhook_name="w",le="0.9"}', values: 0+100x60}
      - {series: 'admission_webhook_timeout_utilization_bucket{job="wh",instance="a",admission_webhook_name="w",le="+Inf"}', values: 0+100x60}
    promql_expr_test:
      - expr: *fired
        eval_time: 60m

  - name: "denials jump"
    interval: 1m
    input_series:
      - {series: 'admission_webhook_responses_total{job="wh",instance="a",admission_webhook_name="w",admission_allowed="true",admission_code="200"}', values: 0+60x120}
      - {series: 'admission_webhook_requests_total{job="wh",instance="a",admission_webhook_name="w",admission_outcome="allowed"}', values: 0+60x120}
      - {series: 'admission_webhook_requests_total{job="wh",instance="a",admission_webhook_name="w",admission_outcome="denied"}', values: _x90 30+30x30}
    promql_expr_test:
      - expr: *fired
        eval_time: 120m
        exp_samples:
          - {labels: '{alertname="AdmissionWebhookDenialsJumped"}', value: 1}

  - name: "a third is always denied"
    interval: 1m
    input_series:
      - {series: 'admission_webhook_responses_total{job="wh",instance="a",admission_webhook_name="w",admission_allowed="true",admission_code="200"}', values: 0+60x120}
      - {series: 'admission_webhook_requests_total{job="wh",instance="a",admission_webhook_name="w",admission_outcome="allowed"}', values: 0+60x120}
      - {series: 'admission_webhook_requests_total{job="wh",instance="a",admission_webhook_name="w",admission_outcome="denied"}', values: 0+30x120}
    promql_expr_test:
      - expr: *fired
        eval_time: 120m

  - name: "ten users interrupt kubectl at once"
    interval: 1m
    input_series:
      - {series: 'admission_webhook_responses_total{job="wh",instance="a",admission_webhook_name="w",admission_allowed="true",admission_code="200"}', values: 0+5x120}
      - {series: 'admission_webhook_failures_total{job="wh",instance="a",admission_webhook_name="w",error_type="canceled"}', values: 0x59 10x60}
    promql_expr_test:
      - expr: *fired
        eval_time: 120m

  - name: "steady traffic stops"
    interval: 1m
    input_series:
      - {series: 'admission_webhook_responses_total{job="wh",instance="a",admission_webhook_name="w",admission_allowed="true",admission_code="200"}', values: 0+2x239 478x60}
    promql_expr_test:
      - expr: *fired
        eval_time: 300m
        exp_samples:
          - {labels: '{alertname="AdmissionWebhookTrafficStopped"}', value: 1}

  - name: "an hour of traffic on a hook that is otherwise idle"
    interval: 1m
    input_series:
      - {series: 'admission_webhook_responses_total{job="wh",instance="a",admission_webhook_name="w",admission_allowed="true",admission_code="200"}', values: 0x179 80+80x59 4800x160}
    promql_expr_test:
      - expr: *fired
        eval_time: 400m
