# shellcheck shell=bash
# Packages for a user who cannot be root: apt downloads and verifies them with lists of its own, and
# they are unpacked into the build directory. It is sourced by common.sh.

UNPACK_DIR=$BUILD_DIR/packages
UNPACK_ROOT=$UNPACK_DIR/root

is_unpacked() { grep -qsxF -- "$1" "$UNPACK_DIR/unpacked"; }

private_apt_get() {
  apt-get -qq -o Debug::NoLocking=true -o "Dir::State::Lists=$UNPACK_DIR/lists" \
    -o "Dir::Cache=$UNPACK_DIR/cache" "$@"
}

unpack_packages() {
  if [[ $UNPACK_ROOT == *[^[:alnum:]/._+@-]* ]]; then
    say "without root, the path $UNPACK_ROOT goes into compiler flags, so it must be plain"
    return 1
  fi
  mkdir -p "$UNPACK_DIR"/{lists/partial,cache/archives/partial} "$UNPACK_ROOT" || return
  private_apt_get update || say "some package lists could not be updated"
  private_apt_get install --download-only --no-install-recommends "$@" || return

  local archive
  for archive in "$UNPACK_DIR"/cache/archives/*.deb; do
    # The C library must stay the one that matches the system's dynamic loader.
    [[ ${archive##*/} == libc6_* ]] || dpkg-deb --extract "$archive" "$UNPACK_ROOT" || return
    rm -- "$archive"
  done
  relocate_links && relocate_paths && write_activation || return
  printf '%s\n' "$@" >>"$UNPACK_DIR/unpacked"
  say "unpacked them; for your shell to find their programs, run: source $UNPACK_DIR/activate"
}

# A link's target may be on the other side: unpacked here, or in a package that was installed.
relocate_links() {
  local link target installed
  while IFS= read -r -d '' link; do
    target=$(readlink -- "$link")
    if [[ $target == /* ]]; then
      if [[ -e $UNPACK_ROOT$target ]]; then ln -sfn -- "$UNPACK_ROOT$target" "$link"; fi
      continue
    fi
    target=$(realpath --canonicalize-missing --no-symlinks -- "${link%/*}/$target")
    # The pattern brings along libx.so.1.2 with libx.so.1, because CMake's files name it.
    for installed in "${target#"$UNPACK_ROOT"}"*; do
      if [[ -f $installed && ! -e $UNPACK_ROOT$installed ]]; then
        mkdir -p -- "${target%/*}" && ln -sf -- "$installed" "$UNPACK_ROOT$installed"
      fi
    done
  done < <(find "$UNPACK_ROOT" -path '*/usr/share' -prune -o -xtype l -print0)
}

# pkg-config's files and libc.so, which is a linker script, name /usr.
relocate_paths() {
  find "$UNPACK_ROOT" -type f -name '*.pc' -exec sed -i "s|=/usr|=$UNPACK_ROOT/usr|" {} + &&
    find "$UNPACK_ROOT" -type f -name libc.so \
      -exec sed -i -E "s| (/usr/[^ ]*_nonshared\.a)| $UNPACK_ROOT\1|" {} +
}

# Writes the environment in which the packages work, for the scripts and for the user's own shell.
write_activation() {
  local usr=$UNPACK_ROOT/usr arch libraries flags
  arch=$(uname -m)-linux-gnu
  libraries=$usr/lib/$arch:$UNPACK_ROOT/lib/$arch:$usr/lib
  # -isystem would put the C library's headers before the C++ ones that wrap them.
  flags="-idirafter $usr/include/$arch -idirafter $usr/include -B $usr/lib/$arch"

  name_compiler cc gcc "$flags" && name_compiler c++ g++ "$flags" || return
  cat >"$UNPACK_DIR/activate" <<EOF
export PATH="$usr/bin:\$PATH"
export LD_LIBRARY_PATH="$libraries\${LD_LIBRARY_PATH:+:\$LD_LIBRARY_PATH}"
export CMAKE_PREFIX_PATH="$usr\${CMAKE_PREFIX_PATH:+:\$CMAKE_PREFIX_PATH}"
export CFLAGS="$flags \${CFLAGS:-}"
export CXXFLAGS="$flags \${CXXFLAGS:-}"
# So that what is built runs without this file. A RUNPATH would not find the libraries' own needs.
export LDFLAGS="-Wl,--disable-new-dtags,-rpath,$libraries \${LDFLAGS:-}"
command -v make >/dev/null || export CMAKE_GENERATOR=Ninja
EOF
}

# name_compiler NAME COMPILER FLAGS: gives an unpacked compiler the name that installing it would.
name_compiler() {
  local bin=$UNPACK_ROOT/usr/bin
  [[ -e $bin/$2 ]] || return 0
  printf '#!/bin/sh\nexec %s %s "$@"\n' "$bin/$2" "$3" >"$bin/$1" && chmod +x "$bin/$1"
}

use_unpacked_packages() {
  [[ -e $UNPACK_DIR/activate && $PATH != "$UNPACK_ROOT/usr/bin:"* ]] || return 0
  # shellcheck source=/dev/null
  source "$UNPACK_DIR/activate"
}
