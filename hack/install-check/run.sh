#!/usr/bin/env bash
# Builds and runs a small operator outside the checkout, beside the oldest supported
# controller-runtime. It gets this module once as a zip and once from a git URL.
set -euo pipefail

module=github.com/otelwebhook/admission
root=$(cd "$(dirname "$0")/../.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# The working tree, as a repository with one tagged commit.
git init --quiet "$work/repo"
git_() { git -C "$work/repo" -c user.name=check -c user.email=check@example.com -c commit.gpgsign=false -c tag.gpgsign=false "$@"; }
git_ --work-tree "$root" add --all
git_ commit --quiet --message check
git_ tag v0.0.2

# A module proxy with the zip. A nested module is no part of one.
versions=$work/proxy/$module/@v
mkdir -p "$versions"
git_ archive --format zip --prefix "$module@v0.0.1/" --output "$versions/v0.0.1.zip" HEAD -- . ':!examples'
cp "$root/go.mod" "$versions/v0.0.1.mod"
echo '{"Version":"v0.0.1"}' >"$versions/v0.0.1.info"

# These made-up versions must stay out of the real module cache, which serves here
# as the first proxy for everything else.
proxies=file://$(go env GOMODCACHE)/cache/download,$(go env GOPROXY)
GOFLAGS="$(go env GOFLAGS) -modcacherw -trimpath"
export GOFLAGS GOMODCACHE=$work/cache GOWORK=off

check() (
	mkdir "$work/$1" && cd "$work/$1"
	cp "$root/hack/install-check/testdata/main.go" .
	go mod init example.com/operator
	go get sigs.k8s.io/controller-runtime@v0.20.4 "$module@$2"
	go mod tidy
	got=$(go list -m -f '{{.Version}}' sigs.k8s.io/controller-runtime k8s.io/api k8s.io/apimachinery "$module" | xargs)
	if [[ $got != "v0.20.4 v0.32."*" v0.32."*" $2" ]]; then
		echo "from $1: controller-runtime, k8s.io/api, apimachinery and this module are at $got" >&2
		exit 1
	fi
	go build -o operator .
	env -i ./operator
	echo "ok: installed from $1, with controller-runtime, k8s.io/api, apimachinery and this module at $got"
)

GOPROXY=file://$work/proxy,$proxies GONOSUMDB=$module check zip v0.0.1
GOPROXY=$proxies GOPRIVATE=$module GIT_CONFIG_COUNT=1 \
	GIT_CONFIG_KEY_0=url.file://$work/repo.insteadOf GIT_CONFIG_VALUE_0=https://$module check git v0.0.2
