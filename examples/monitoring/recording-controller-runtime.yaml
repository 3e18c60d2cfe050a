# admission_webhook_responses_total, spelled like controller-runtime's own metrics:
# controller_runtime_webhook_admission_responses_total{webhook, allowed, admission_code}.
# Each instance keeps its series, so rate() still sees its restarts.
groups:
  - name: admission-webhook-controller-runtime
    rules:
      - record: controller_runtime_webhook_admission_responses_total
        expr: |
          sum without (admission_webhook_name, admission_allowed) (
            label_replace(
              label_replace(admission_webhook_responses_total, "webhook", "$1", "admission_webhook_name", "(.*)"),
              "allowed", "$1", "admission_allowed", "(.*)"
            )
          )
