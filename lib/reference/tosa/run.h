// TOSA's integer operators as its specification defines them, for verify and run. It shares nothing with the import.
#pragma once

#include <span>

#include "support/context.h"
#include "tosa/model.h"

namespace markeb::reference {

// Takes and returns dense tensors in their storage types. Where the data makes a result undefined, such as by an
// overflow or an index out of range, the failure is Unsupported and names the operator.
StatusOr<std::vector<Bytes>> RunTosa(const tosa::Model& model, std::span<const ByteSpan> inputs,
                                     const Context& context = {});

}  // namespace markeb::reference
