#!/usr/bin/env bash
# Usage: build-packages.sh TARBALL FOLDER
# Builds the Debian packages from a release tarball, and leaves them in FOLDER, which is emptied of earlier ones.
set -euo pipefail
readonly tarball=$1 folder=$2

mkdir -p "$folder"
rm -rf "$folder"/source "$folder"/*.{deb,changes,buildinfo}
mkdir "$folder/source"
tar -xf "$tarball" -C "$folder/source" --strip-components=1 --no-same-owner
cp -rL "$folder/source/packaging/debian" "$folder/source/debian"
# The project has no mailbox, so whoever builds the packages may answer for them, named as for Debian's own tools.
if [[ ${DEBEMAIL-} ]]; then
    [[ $DEBEMAIL == *"<"* ]] && maintainer=$DEBEMAIL || maintainer="${DEBFULLNAME:-$DEBEMAIL} <$DEBEMAIL>"
    control=$(<"$folder/source/debian/control")
    printf '%s\n' "${control/"$(grep ^Maintainer: <<<"$control")"/"Maintainer: $maintainer"}" \
        >"$folder/source/debian/control"
fi
# `./dev test` and `make distcheck` run the tests.
if ! (cd "$folder/source" && DEB_BUILD_OPTIONS=${DEB_BUILD_OPTIONS-nocheck} dpkg-buildpackage -b --no-sign) \
    >"$folder/build.log" 2>&1; then
    tail -n 30 "$folder/build.log" >&2
    echo "the packages were not built; see $folder/build.log" >&2
    exit 1
fi
rm -rf "$folder/source"
ls "$folder"/*.deb
