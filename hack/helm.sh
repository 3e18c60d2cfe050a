#!/usr/bin/env bash
# Prints the path of Helm 3 or 4: HELM3 or HELM4 if that is set, else one in the user's
# cache, which it fills from conda-forge.
set -euo pipefail

variable=HELM$1
prefix=${XDG_CACHE_HOME:-$HOME/.cache}/otelwebhook/helm-$1
if [[ -z ${!variable:-} && ! -x $prefix/bin/helm ]]; then
	if ! command -v micromamba >/dev/null; then
		echo "Install micromamba, or set $variable to the path of Helm $1." >&2
		exit 1
	fi
	micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "kubernetes-helm=$1" >&2
fi
echo "${!variable:-$prefix/bin/helm}"
