#!/usr/bin/env bash
# release.sh [linux] [wheel] [windows] [wasm]: builds self-contained packages in dist/, by default all four.
source "$(dirname "$0")/common.sh"

require_build_tools
require_abseil_source
mkdir -p dist
(($#)) || set -- linux wheel windows wasm

# archive FOLDER [CMAKE ARGUMENT...]
archive() {
  configure "$@" -DMARKEB_ABSEIL_SOURCE="$abseil"
  build "$1"
  (cd "$1" && cpack > /dev/null)
  cp -v "$1"/markeb-[0-9]*.* dist/
}

for package; do
  case $package in
    linux) archive build-release ;;
    wheel)
      require_python cmake/lint-requirements.txt
      step "Building the wheel"
      # With the compiler that CMake would choose, it shares the Linux archive's objects.
      CXX=${CXX:-c++} MARKEB_ABSEIL_SOURCE=$abseil MARKEB_CCACHE=ON "$python" -m pip wheel --quiet \
        --disable-pip-version-check --no-deps --wheel-dir dist .
      ;;
    windows)
      require_packages g++-mingw-w64-x86-64-posix
      archive build-windows --toolchain cmake/mingw-w64.cmake
      ;;
    wasm)
      require_packages emscripten librange-v3-dev node-typescript
      # Debian's Emscripten needs Debian's Node modules, which another distributor's Node does not look for.
      export NODE_PATH=/usr/share/nodejs${NODE_PATH:+:$NODE_PATH}
      configure build-wasm -Wno-dev -DMARKEB_ABSEIL_SOURCE="$abseil" \
        --toolchain "$(em-config EMSCRIPTEN_ROOT)/cmake/Modules/Platform/Emscripten.cmake"
      build build-wasm markeb_page
      cp -rv build-wasm/wasm dist/
      ;;
    *)
      echo "There is no package '$package'. Choose from linux, wheel, windows and wasm." >&2
      exit 2
      ;;
  esac
done
