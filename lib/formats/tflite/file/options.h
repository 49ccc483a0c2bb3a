// Decodes the option tables of the operators that markeb understands.
#pragma once

#include "formats/tflite/file/model.h"
#include "formats/tflite/file/option_records.h"
#include "support/status.h"

namespace markeb::tflite {

// `type` is the record's number in the first union. Other operators get default options.
StatusOr<Options> DecodeOptions(Builtin code, uint8_t type, const OptionRecord& record);

// Unsupported if the operator's options set a field whose meaning markeb does not know, such as one that is newer than
// it. Only the device's own kernel can tell what such an operator computes.
Status CheckOptionsAreKnown(const Operator& op);

}  // namespace markeb::tflite
