#!/usr/bin/env bash
# Prints a directory with etcd and kube-apiserver: KUBEBUILDER_ASSETS if that is set,
# else one in the user's cache, which it fills from conda-forge.
set -euo pipefail

if [[ -n ${KUBEBUILDER_ASSETS:-} ]]; then
	cd "$KUBEBUILDER_ASSETS" && pwd
	exit
fi
version=1.34
prefix=${XDG_CACHE_HOME:-$HOME/.cache}/otelwebhook/kubernetes-$version
if [[ ! -x $prefix/bin/kube-apiserver || ! -x $prefix/bin/etcd ]]; then
	if ! command -v micromamba >/dev/null; then
		echo "Install micromamba, or set KUBEBUILDER_ASSETS to a directory with etcd, kube-apiserver, kube-controller-manager and kubectl." >&2
		exit 1
	fi
	micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge \
		"kubernetes-server=$version" "kubernetes-client=$version" etcd >&2
fi
echo "$prefix/bin"
