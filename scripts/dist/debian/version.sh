#!/usr/bin/env bash
# Turns what git describe prints into a Debian version that sorts a prerelease
# before its release, later commits after it, and a build with no tag first.
set -euo pipefail
version=${1#v}
if [[ $version =~ ^[0-9]+\.[0-9] ]]; then
  sed -E 's/-([0-9]+-g[0-9a-f]+)/+\1/; s/-dirty$/+dirty/; s/^([0-9.]+)-/\1~/; s/-/./g' <<<"$version"
else
  echo "0~${version//-/.}"
fi
