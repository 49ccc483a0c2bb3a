#!/usr/bin/env bash
# test-hosts.sh [HOST...]: builds markeb for each host and checks that it gives the native build's bytes there.
# The hosts are the test_*.py files in tests/hosts; by default all of them. The native build is the Linux release's,
# unless MARKEB_BUILD_DIR names another.
source "$(dirname "$0")/common.sh"

(($#)) || set -- release languages python windows wasm subproject
native=${MARKEB_BUILD_DIR:-$root/build-release}
[[ ${MARKEB_BUILD_DIR:-} ]] || cmake/release.sh linux
require_python tests/requirements.txt tests/hosts/requirements.txt
require_abseil_source

for host; do
  tests=("tests/hosts/test_$host.py")
  case $host in
    release) require_packages binutils pkg-config ;;
    languages)
      require_packages libjna-java
      command -v javac > /dev/null || require_packages default-jdk-headless
      command -v rustc > /dev/null || require_packages rustc
      ;;
    python)
      require_packages git
      cmake/release.sh wheel
      ;;
    windows)
      require_packages wine wine64
      cmake/release.sh windows
      ;;
    wasm)
      require_packages chromium firefox-esr fonts-dejavu-core
      tests+=(tests/hosts/browser)
      cmake/release.sh wasm
      command -v npm > /dev/null || require_packages npm
      [[ -x $cache/node/node_modules/.bin/tsc ]] || npm install --silent --prefix "$cache/node" typescript@5 @types/node@18
      ;;
    subproject)
      require_packages clang-19 libclang-rt-19-dev
      if [[ ! -d $cache/conda ]]; then
        conda=$(command -v micromamba || command -v mamba || command -v conda) ||
          { echo "This host needs conda-forge's packages: put micromamba, mamba or conda on the PATH." >&2 && exit 1; }
        "$conda" create -y -q -p "$cache/conda" -c conda-forge libabseil flatbuffers nlohmann_json utfcpp catch2
      fi
      ;;
  esac
  step "Testing $host"
  MARKEB_CACHE=$cache MARKEB_BUILD_DIR=$native "$python" -m pytest -q "${tests[@]}"
done
