// Decodes the option tables of the operators that markeb understands.
#pragma once

#include "formats/tflite/file/model.h"
#include "support/status.h"

namespace markeb::tflite {

// `table` is null, or ParseOptionRecord has accepted it as number `type` of the first union. An operator whose row
// names no table gets the defaults.
StatusOr<Options> DecodeOptions(Builtin code, uint8_t type, const void* table);

// Unsupported if the operator's options set a field whose meaning markeb does not know, such as one that is newer than
// it. Only the device's own kernel can tell what such an operator computes.
Status CheckOptionsAreKnown(const Operator& op);

}  // namespace markeb::tflite
