#!/usr/bin/env bash
# Runs the unit tests and the fuzzers' kept inputs under AddressSanitizer and UndefinedBehaviorSanitizer.
source "$(dirname "$0")/common.sh"

configure_sanitized build-sanitize
build build-sanitize
step "Unit tests and fuzz inputs, sanitized"
# Sanitized code is some fifty times slower, so it gets fewer random graphs.
export MARKEB_RANDOM_PLANS=${MARKEB_RANDOM_PLANS:-120} MARKEB_GRAPHS=${MARKEB_GRAPHS:-200}
ctest --test-dir build-sanitize --parallel "$(nproc)" --output-on-failure --no-tests=error
