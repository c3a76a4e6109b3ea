#!/usr/bin/env bash
# Compares a list of symbols with what a library exports, or with what the C headers declare.
#
#   symbols.sh exported LIST LIBRARY [TAG...]
#   symbols.sh declared LIST FOLDER
#
# A list has a symbol on each line. One that is followed by a tag counts only if that tag is given.
set -euo pipefail
export LC_ALL=C

mode=$1 list=$2 path=$3
tags=" ${*:4} "

listed() {
  local symbol tag
  while read -r symbol tag; do
    if [[ $symbol == [^#]* && (-z $tag || $tags == *" $tag "*) ]]; then echo "$symbol"; fi
  done <"$list"
}

exported() { "${NM:-nm}" --dynamic --defined-only --portability "$path" | cut -d ' ' -f 1; }

# A declaration starts in the first column, and its name is the first word before a parenthesis.
declared() {
  find "$path" -name '*.h' -exec sed -nE '/^typedef/d; s/^(\w[^(]*[ *])?(\w+)\(.*/\2/p' {} +
}

expected=$(listed | sort)
case $mode in
  exported) found=$(exported | sort) ;;
  declared) found=$(declared | sort) ;;
esac
[[ $found != "$expected" ]] || exit 0

comm -23 <(echo "$expected") <(echo "$found") | sed "s/.*/& is listed, but not $mode/"
comm -13 <(echo "$expected") <(echo "$found") | sed "s/.*/& is $mode, but not listed/"
echo "A new symbol goes into $list. One that has been released must stay."
exit 1
