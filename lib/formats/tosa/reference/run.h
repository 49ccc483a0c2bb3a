// TOSA's integer operators as its specification defines them, for verify and run. It shares nothing with the import.
#pragma once

#include <functional>
#include <span>

#include "formats/tosa/file/model.h"
#include "support/context.h"

namespace markeb::reference {

// Takes and returns dense tensors in their storage types. Where the data makes a result undefined, such as by an
// overflow or an index out of range, the failure is Unsupported and names the operator. `on_result` sees each
// operator's result, by its place in Model::operators.
StatusOr<std::vector<Bytes>> RunTosa(const tosa::Model& model, std::span<const ByteSpan> inputs,
                                     const Context& context = {},
                                     const std::function<void(int, ByteSpan)>& on_result = {});

}  // namespace markeb::reference
