#!/usr/bin/env bash
# Fills dist/ with archives, Debian packages and their checksums. Run it as `make dist`.
set -euo pipefail
cd "$(dirname "$0")/../.."
root=$PWD

# Three commits after v1.2.0 is 1.2.0+3.g1a2b3c4, which dpkg sorts after 1.2.0.
if [[ -z ${VERSION:-} ]]; then
	VERSION=$(git describe --tags --match 'v[0-9]*' 2>/dev/null | sed -E 's/-([0-9]+)-g/+\1.g/') ||
		VERSION=0.0.0+g$(git rev-parse --short HEAD)
fi
export VERSION=${VERSION#v}

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
umask 022
GOBIN=$work go install github.com/goreleaser/nfpm/v2/cmd/nfpm@v2.48.0
cp deploy/package/{postinst,prerm} "$work"

common=$work/common
mkdir -p "$common"/{completion,deploy}
cp -R README.md rules.yaml docs "$common"
cp deploy/{alerts.yaml,dashboard.json,grants.sql,redis.acl,invalidator.env,invalidator.service} "$common/deploy"
for shell in bash zsh fish; do
	bin/invalidator completion $shell >"$common/completion/invalidator.$shell"
done

rm -rf dist
mkdir dist
for platform in ${PLATFORMS:-linux/amd64 linux/arm64 darwin/amd64 darwin/arm64}; do
	export GOOS=${platform%/*} GOARCH=${platform#*/}
	name=invalidator_${VERSION}_${GOOS}_$GOARCH
	echo "building $name"
	cp -R "$common" "$work/$name"
	CGO_ENABLED=0 go build -trimpath -ldflags "-s -w -X main.version=$VERSION" -o "$work/$name/invalidator" ./cmd/invalidator
	tar -czf "dist/$name.tar.gz" --owner=0 --group=0 -C "$work" "$name"
	if [[ $GOOS == linux ]]; then
		(cd "$work/$name" && ../nfpm package --config "$root/deploy/package/nfpm.yaml" --packager deb --target "$root/dist")
	fi
done
(cd dist && shasum -a 256 invalidator_* >SHA256SUMS)
