#!/usr/bin/env bash
# Builds build/bin/markeb, then compiles and verifies the demo network.
source "$(dirname "$0")/common.sh"

folder=${MARKEB_BUILD_DIR:-build}
require_build_tools
configure "$folder"
build "$folder" markeb_cli

model=$(echo examples/demo/*.tflite)
step "Compiling $model"
"$folder/bin/markeb" "$model" --accelerator-config ethos-u55-128 --config Arm/vela.ini \
  --system-config Ethos_U55_High_End_Embedded --memory-mode Shared_Sram --optimise Size --output-dir output
step "Verifying it in the simulator"
"$folder/bin/markeb" verify "$model" "output/$(basename "$model" .tflite)_vela.tflite"
