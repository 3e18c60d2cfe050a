# flags:
# As Helm renders an operator: no namespaces, a conversion webhook, and ports that are in the way.
---
# Source: operator/templates/account.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: operator
---
# Source: operator/templates/nothing.yaml
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: widgets.shop.example
spec:
  group: shop.example
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
  - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}
  conversion:
    strategy: Webhook
    webhook:
      conversionReviewVersions: [v1]
      clientConfig:
        service: {namespace: operator, name: operator-webhook, path: /convert}
---
apiVersion: v1
kind: Service
metadata:
  name: operator-metrics
spec:
  selector: {app: operator}
  ports: [{port: 8445}]
---
apiVersion: v1
kind: Service
metadata:
  name: operator-webhook
spec:
  selector: {app: operator}
  ports:
  - port: 443
    targetPort: 9443 # the manager's
---
# Source: operator/templates/deployment.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: operator
  annotations:
    checksum: "1234"
    note: 'it''s quoted'
spec:
  selector:
    matchLabels: {app: operator}
  template:
    metadata:
      labels: {app: operator}
    spec:
      serviceAccountName: operator
      securityContext: {runAsNonRoot: true, fsGroup: 65532, seccompProfile: {type: RuntimeDefault}}
      containers:
      # It serves the metrics.
      - name: guard
        image: guard:1
        args: ["--listen=:9464"]
        ports: [{name: otel-metrics, containerPort: 8444}]
        securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
      - name: manager
        image: operator:1
        args:
        - --cert-dir=/tmp/serving-certs
        ports:
        - containerPort: 9443
          name: "webhook-server" # see the Service
          protocol: TCP
        livenessProbe:
          httpGet: {path: /healthz, port: 9465}
        securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
        volumeMounts:
        - {name: cert, mountPath: /tmp/serving-certs/}
        - {name: extra, mountPath: /etc/extra}
      volumes:
      - name: extra
        secret: {secretName: extra, optional: true}
      - name: cert
        secret:
          secretName: operator-tls
          defaultMode: 0400
          items: [{key: tls.crt, path: cert.pem}, {key: tls.key, path: key.pem}]
