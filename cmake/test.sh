#!/usr/bin/env bash
# Builds everything, then runs the unit tests and the end-to-end tests. Arguments go to pytest.
# With --unit, runs only the unit tests, and installs only what those need.
source "$(dirname "$0")/common.sh"

folder=${MARKEB_BUILD_DIR:-build}
require_build_tools
require_packages catch2

# shellcheck disable=SC2086
configure "$folder" -DMARKEB_BUILD_TESTS=ON ${MARKEB_CMAKE_ARGS:-}
build "$folder"

step "Unit tests"
ctest --test-dir "$folder" --parallel "$(nproc)" --output-on-failure --no-tests=error
[[ ${1:-} == --unit ]] && exit

require_packages pkg-config make binutils chromium
require_firmware_tools
require_python tests/requirements.txt

step "End-to-end tests"
MARKEB_BUILD_DIR=$(realpath "$folder")
export MARKEB_BUILD_DIR MARKEB_LIBRARY=$MARKEB_BUILD_DIR/lib/libmarkeb.so PYTHONPATH=$root/capi/python
PATH=${python%/*}:$PATH "$python" -m pytest tests -q --numprocesses "$(nproc)" "$@"
