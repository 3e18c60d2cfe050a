# flags: --service=engine --cert-secret=engine-tls -- --rule-pattern kyverno
# A policy engine that writes its own configurations and reads its certificate through the API.
apiVersion: v1
kind: ServiceAccount
metadata: {name: engine, namespace: engine}
automountServiceAccountToken: false
---
apiVersion: v1
kind: Service
metadata: {name: engine, namespace: engine}
spec:
  selector: {app: engine}
  ports: [{port: 9443}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: engine, namespace: engine}
spec:
  selector:
    matchLabels: &labels {app: engine}
  template:
    metadata:
      labels: *labels
    spec:
      serviceAccountName: engine
      containers:
        - name: engine
          image: engine:1
          ports: [{name: https, containerPort: 9443}]
          livenessProbe: &probe
            tcpSocket: {port: https}
          readinessProbe:
            <<: *probe
            periodSeconds: 5
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
