#!/usr/bin/env bash
# Checks that the copy of a release has the files that FOLDER.sha256 lists, unchanged, and no others.
#
#   frozen.sh FOLDER
set -euo pipefail
cd -- "$1"

find . -type f -printf '%P\n' | LC_ALL=C sort | xargs sha256sum | diff "$PWD.sha256" - && exit
echo "$1 differs from the release. It stands for users' files, so undo the change."
exit 1
