#!/usr/bin/env bash
# fuzz.sh [SECONDS [TARGET...]]: runs each fuzzer, by default all of them for 15 minutes, one after another.
# An input that fails lands in build-fuzz/found/TARGET; once it is fixed, move it to tests/fuzz/regressions/TARGET.
source "$(dirname "$0")/common.sh"

seconds=${1:-900}
targets=("${@:2}")
((${#targets[@]})) || targets=(config weights ir stream tensor model fields archive tosa pte)

require_python tests/requirements.txt
configure_sanitized build-fuzz -DCMAKE_CXX_FLAGS=-O1
build build-fuzz "${targets[@]/#/fuzz_}"
configure build
build build markeb
MARKEB_LIBRARY=build/lib/libmarkeb.so PYTHONPATH=capi/python "$python" -m tests.fuzz.seeds build-fuzz/seeds

for target in "${targets[@]}"; do
  step "Fuzzing $target for $seconds s"
  mkdir -p "$cache/corpus/$target" "build-fuzz/"{found,seeds}"/$target"
  time "build-fuzz/bin/fuzz_$target" -max_total_time="$seconds" -timeout=30 -rss_limit_mb=4096 -malloc_limit_mb=2048 \
    -entropic_scale_per_exec_time=1 -verbosity=0 -print_final_stats=1 -artifact_prefix="build-fuzz/found/$target/" \
    "$cache/corpus/$target" "build-fuzz/seeds/$target"
done
