# Shared by the scripts beside it, which source it. They install what they need on Debian 12, with sudo unless run as
# root. Whatever else they fetch goes into $MARKEB_CACHE, outside the checkout.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cache=${MARKEB_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/markeb}
mkdir -p "$cache"
cd "$root"

step() { printf '\n== %s\n' "$*"; }

require_packages() {
  if ! command -v apt-get > /dev/null; then
    echo "There is no apt-get here, so these Debian packages' equivalents are taken to be installed: $*" >&2
    return
  fi
  local missing=() package as_root=()
  for package; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2> /dev/null) == installed* ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || as_root=(sudo)
  step "Installing ${missing[*]}"
  # One unreachable third-party source fails the update, but not the install.
  "${as_root[@]}" apt-get -qq update || true
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300 install -y \
    --no-install-recommends "${missing[@]}" > /dev/null
}

require_build_tools() {
  require_packages g++ cmake ninja-build ccache libabsl-dev libflatbuffers-dev flatbuffers-compiler \
    nlohmann-json3-dev libutfcpp-dev
}

require_firmware_tools() { require_packages gcc-arm-none-eabi libnewlib-arm-none-eabi qemu-system-arm; }

# Sets $python to an interpreter that has the packages in these requirements files.
require_python() {
  local environment file arguments=()
  environment=$cache/python-$(cat "$@" | sha256sum | cut -c1-12)
  python=$environment/bin/python
  [[ -e $environment/complete && -x $python ]] && return
  require_packages python3 python3-venv
  step "Installing Python packages in $environment"
  for file; do arguments+=(-r "$file"); done
  python3 -m venv --clear "$environment"
  "$python" -m pip install --quiet --disable-pip-version-check "${arguments[@]}"
  touch "$environment/complete"
}

# Sets $abseil to Debian's source of Abseil. The source lists are private, so the system's stay as they are.
require_abseil_source() {
  abseil=$cache/abseil
  [[ -e $abseil/CMakeLists.txt ]] && return
  require_packages dpkg-dev
  step "Fetching Abseil's source"
  local work file
  work=$(mktemp -d "$cache/apt.XXXXXX")
  mkdir -p "$work/lists/partial" "$work/sources"
  for file in /etc/apt/sources.list /etc/apt/sources.list.d/*.{list,sources}; do
    grep -qsE 'debian\.org|debian-archive-keyring' "$file" || continue
    sed -E '/^deb-src/d; s/^deb /deb-src /; s/^Types:.*/Types: deb-src/' "$file" > "$work/sources/${file##*/}"
  done
  local apt=(apt-get -qq -o Dir::Etc::SourceList=/dev/null -o "Dir::Etc::SourceParts=$work/sources"
    -o "Dir::State::Lists=$work/lists" -o Dir::Cache::pkgcache= -o Dir::Cache::srcpkgcache=
    -o "APT::Sandbox::User=$(id -un)")
  (cd "$work" && "${apt[@]}" update && "${apt[@]}" source abseil > /dev/null)
  mv "$work"/abseil-*/ "$abseil"
  rm -rf "$work"
}

# configure FOLDER [CMAKE ARGUMENT...]
configure() {
  local folder=$1 generator=(-G Ninja)
  shift
  [[ -e $folder/CMakeCache.txt ]] && generator=()
  cmake -S . -B "$folder" "${generator[@]}" --log-level=WARNING -DMARKEB_CCACHE=ON "$@" > /dev/null
}

# build FOLDER [TARGET...]
build() {
  local folder=$1
  shift
  step "Building $folder"
  cmake --build "$folder" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" ${1:+--target "$@"}
}

# configure_sanitized FOLDER [CMAKE ARGUMENT...]: the unit tests and the fuzzers, under AddressSanitizer and
# UndefinedBehaviorSanitizer. Such code is slow to optimise, so by default only the hot modules are.
configure_sanitized() {
  require_build_tools
  require_packages catch2 clang-19 libclang-rt-19-dev llvm-19
  configure "$@" -DCMAKE_C_COMPILER=clang-19 -DCMAKE_CXX_COMPILER=clang++-19 -DCMAKE_BUILD_TYPE=Sanitize \
    -DMARKEB_SANITIZE=address,undefined -DMARKEB_BUILD_TESTS=ON -DMARKEB_BUILD_FUZZERS=ON \
    -DMARKEB_WARNINGS_AS_ERRORS=ON -DCMAKE_EXPORT_COMPILE_COMMANDS=ON
}
