#!/usr/bin/env bash
# Usage: with-packages.sh (build | all) COMMAND...
# Runs COMMAND once the locked npm packages are installed: only those that bundling needs, or the linters and the
# browser driver too. Build folders share node_modules, hence the lock.
set -euo pipefail

folder=$(dirname "$0")
readonly folder wanted=$1
shift

is_installed() {
    cmp -s "$folder/package-lock.json" "$folder/node_modules/.installed-$1"
}

exec 9<"$folder/package.json"
flock 9
if ! is_installed all && ! is_installed "$wanted"; then
    packages=--include=dev
    [[ $wanted == all ]] || packages=--omit=dev
    (cd "$folder" && npm ci "$packages" --prefer-offline --loglevel=error >/dev/null)
    cp "$folder/package-lock.json" "$folder/node_modules/.installed-$wanted"
fi
flock --shared 9
"$@"
