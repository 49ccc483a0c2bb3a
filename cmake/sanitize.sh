#!/usr/bin/env bash
# Runs the unit tests and the fuzzers' kept inputs under AddressSanitizer and UndefinedBehaviorSanitizer.
source "$(dirname "$0")/common.sh"

configure_sanitized build-sanitize
build build-sanitize
step "Unit tests and fuzz inputs, sanitized"
ctest --test-dir build-sanitize --parallel "$(nproc)" --output-on-failure --no-tests=error
