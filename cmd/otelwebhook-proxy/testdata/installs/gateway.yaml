# flags: --cert-file=/certificates/cert --key-file=/certificates/key
# A DaemonSet whose arguments name its files, with hooks of its own.
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: gateway, namespace: gateway}
spec:
  selector:
    matchLabels: {app: gateway}
  template:
    metadata:
      labels: {app: gateway}
    spec:
      containers:
        - name: gateway
          image: gateway:1
          args: [--certificate=/certificates/cert, --key=/certificates/key]
          ports:
            - {name: http, containerPort: 8080}
            - {name: webhook, containerPort: 8443}
          startupProbe:
            httpGet: {port: webhook, scheme: HTTPS}
          livenessProbe:
            httpGet: {port: http}
          lifecycle:
            postStart:
              httpGet: {port: webhook, scheme: HTTPS}
            preStop:
              exec: {command: [/wait]}
          securityContext:
            runAsUser: 101
            runAsGroup: 82
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: certificates, mountPath: /certificates}
      volumes:
        - name: certificates
          secret: {secretName: gateway-admission}
---
apiVersion: v1
kind: Service
metadata: {name: admission, namespace: gateway}
spec:
  selector: {app: gateway}
  ports: [{port: 443, targetPort: webhook}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: gateway}
webhooks:
  - name: routes.gateway.example.com
    clientConfig:
      service: {namespace: gateway, name: admission, port: 443}
    sideEffects: None
    admissionReviewVersions: [v1]
