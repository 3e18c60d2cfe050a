# Helm 4 runs a post-renderer only as a plugin. otelwebhook-proxy must be on the PATH.
apiVersion: v1
type: postrenderer/v1
name: otelwebhook-inject
version: 0.3.0
runtime: subprocess
runtimeConfig:
  platformCommand:
    - command: otelwebhook-proxy
      args: [inject]
