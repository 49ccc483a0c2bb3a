#!/usr/bin/env bash
# Checks the format and runs the linters. With --fix, reformats instead.
source "$(dirname "$0")/common.sh"

require_packages git clang-format-19 clang-tidy-19
require_python cmake/lint-requirements.txt
mapfile -t sources < <(git ls-files --cached --others --exclude-standard '*.c' '*.cc' '*.h' '*.hpp')

if [[ ${1:-} == --fix ]]; then
  clang-format-19 -i "${sources[@]}"
  "$python" -m ruff format --quiet
  exec "$python" -m ruff check --fix --quiet
fi

step "clang-format, ruff and mypy"
clang-format-19 --dry-run --Werror "${sources[@]}"
"$python" -m ruff format --check --quiet
"$python" -m ruff check --quiet
"$python" -m mypy

configure_sanitized build-sanitize
build build-sanitize markeb_tflite_schema markeb_tosa_schema markeb_pte_schema
step clang-tidy
"$python" cmake/tidy.py build-sanitize "$cache/tidy"
