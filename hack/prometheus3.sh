#!/usr/bin/env bash
# Prints the path of Prometheus 3: PROMETHEUS3 if that is set, else one in the user's cache,
# which it builds from the Go module.
set -euo pipefail

version=v0.316.0
dir=${XDG_CACHE_HOME:-$HOME/.cache}/otelwebhook/prometheus-$version
if [[ -z ${PROMETHEUS3:-} && ! -x $dir/prometheus ]]; then
	GOBIN=$dir go install -tags remove_all_sd "github.com/prometheus/prometheus/cmd/prometheus@$version" >&2
fi
echo "${PROMETHEUS3:-$dir/prometheus}"
