#!/usr/bin/env bash
# Builds markeb and this firmware, and runs it in the emulator. The argument is an NPU, by default ethos-u55-128.
source "$(dirname "$0")/../../cmake/common.sh"

npu=${1:-ethos-u55-128}
folder=$(realpath -m "${MARKEB_BUILD_DIR:-build}")
require_build_tools
require_firmware_tools
configure "$folder"
build "$folder" markeb_cli

firmware=$folder/corstone300/$npu
cmake -S examples/corstone300 -B "$firmware" -G Ninja --log-level=WARNING -DNPU="$npu" \
  -DMARKEB_EXECUTABLE="$folder/bin/markeb" > /dev/null
build "$firmware"

cd examples/demo
for program in probes classify; do
  step "Running $program.elf"
  quiet=()
  [[ $program == probes ]] && quiet=(--quiet)
  "$folder/bin/markeb" emulate "$firmware/$program.elf" --accelerator-config "$npu" --memory-mode Shared_Sram \
    --timeout 60 "${quiet[@]}"
done
