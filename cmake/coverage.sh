#!/usr/bin/env bash
# Runs test.sh, with these arguments, on an instrumented build. Prints which lines of lib/ and capi/ the tests reach.
source "$(dirname "$0")/common.sh"

folder=build-coverage
require_packages gcovr
mkdir -p "$folder/report"
find "$folder" -name '*.gcda' -delete
MARKEB_BUILD_DIR=$folder MARKEB_CMAKE_ARGS=-DMARKEB_COVERAGE=ON cmake/test.sh "$@"

step "Coverage, with each line in $folder/report/index.html"
gcovr "$folder" --filter lib/ --filter capi/ --txt --html-details "$folder/report/index.html"
