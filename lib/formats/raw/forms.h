// What Vela's keys do not say of a tensor, as a line of the archive's comment for each input, output and variable:
//
//   tensor=TYPE RANK SCALE ZERO_POINT NAME
//
// TYPE is TFLite's number for it, and SCALE the bits of a float, or 0 unless there is exactly one.
#pragma once

#include <string>
#include <string_view>

#include "model/program.h"
#include "support/status.h"

namespace markeb::raw {

// A comment is short, so a model of very many tensors loses their names, or even the lines.
StatusOr<std::string> WriteForms(const model::Program& program);

// `comment` is untrusted.
Status ReadForms(std::string_view comment, model::Program& program);

// Some archives have the type, the scale and the zero point of each tensor as a row of the key ROLE_form.
inline constexpr size_t kFormFigures = 3;
Status SetForm(std::span<const int64_t> figures, model::Tensor& tensor);

}  // namespace markeb::raw
