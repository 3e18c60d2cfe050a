apiVersion: apps/v1
kind: Deployment
metadata:
  name: webhook
  namespace: policy
spec:
  template:
    spec:
      terminationGracePeriodSeconds: 50
      containers:
        # Both containers get SIGTERM at once, and the proxy serves for 5 s more.
        # The webhook has to outlast that. The sleep action needs Kubernetes 1.30.
        - name: webhook
          lifecycle:
            preStop:
              sleep: {seconds: 10}
        - name: otelwebhook-proxy
          image: otelwebhook-proxy
          args:
            - --upstream=https://127.0.0.1:8443
            - --cert-file=/tls/tls.crt
            - --key-file=/tls/tls.key
          ports:
            - {name: otel-proxy, containerPort: 8444}
            - {name: otel-metrics, containerPort: 9464}
            - {name: otel-health, containerPort: 9465}
          readinessProbe:
            httpGet: {path: /readyz, port: otel-health}
            periodSeconds: 5
          resources:
            requests: {cpu: 50m, memory: 64Mi}
            limits: {memory: 192Mi}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: tls, mountPath: /tls, readOnly: true}
