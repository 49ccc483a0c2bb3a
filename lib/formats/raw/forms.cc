#include "formats/raw/forms.h"

#include <algorithm>
#include <vector>

#include "absl/base/casts.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "support/text.h"

namespace markeb::raw {
namespace {

constexpr std::string_view kFormKey = "tensor=";
// Of a comment's 64 KiB, the notes may need the rest.
constexpr size_t kMostFormBytes = 48 << 10;

template <typename Program>
auto TensorsOf(Program& program) {
  std::vector<decltype(program.inputs.data())> tensors;
  for (auto* role : {&program.inputs, &program.outputs, &program.variables}) {
    for (auto& tensor : *role) tensors.push_back(&tensor);
  }
  return tensors;
}

bool ReadForm(const std::string& text, model::Tensor& tensor) {
  const std::vector<std::string> words = absl::StrSplit(text, absl::MaxSplits(' ', 4));
  int number = 0;
  uint32_t rank = 0;
  uint32_t scale_bits = 0;
  int32_t zero_point = 0;
  if (words.size() != 5 || !absl::SimpleAtoi(words[0], &number) || !absl::SimpleAtoi(words[1], &rank) ||
      !absl::SimpleAtoi(words[2], &scale_bits) || !absl::SimpleAtoi(words[3], &zero_point) ||
      rank > tensor.shape.size()) {
    return false;
  }
  const auto own_axes = tensor.shape.end() - rank;
  if (std::any_of(tensor.shape.begin(), own_axes, [](int64_t n) { return n != 1; }) ||
      !SetForm(Shape{number, scale_bits, zero_point}, tensor).ok())
    return false;
  tensor.shape.erase(tensor.shape.begin(), own_axes);
  if (!words[4].empty()) tensor.name = Printable(words[4]);
  return true;
}

}  // namespace

Status SetForm(std::span<const int64_t> figures, model::Tensor& tensor) {
  const auto type = static_cast<TensorType>(figures[0]);
  if (BitsOf(type) != BitsOf(tensor.type)) return InvalidModel("its type does not have its elements' size");
  tensor.type = type;
  const auto scale = absl::bit_cast<float>(static_cast<uint32_t>(figures[1]));
  if (scale != 0) tensor.quantization = {.scales = {scale}, .zero_points = {static_cast<int32_t>(figures[2])}};
  return OkStatus();
}

StatusOr<std::string> WriteForms(const model::Program& program) {
  for (const bool with_names : {true, false}) {
    std::string text;
    for (const model::Tensor* tensor : TensorsOf(program)) {
      const Quantization& quantization = tensor->quantization;
      safe::StrAppendFormat(&text, "%s%d %d %d %d %s\n", std::string(kFormKey), static_cast<int>(tensor->type),
                            tensor->shape.size(),
                            quantization.scales.size() == 1 ? absl::bit_cast<uint32_t>(quantization.scale()) : 0,
                            static_cast<int32_t>(quantization.zero_point()), with_names ? Printable(tensor->name) : "");
    }
    if (text.size() <= kMostFormBytes) return text;
  }
  if (!program.notes.has_new_edges) return "";
  return LimitExceeded("the raw format cannot describe the changed interface of so many tensors; join some");
}

Status ReadForms(std::string_view comment, model::Program& program) {
  const std::vector<model::Tensor*> tensors = TensorsOf(program);
  const std::vector<std::string> lines = absl::StrSplit(std::string(comment), '\n');
  size_t next = 0;
  for (const std::string& line : lines) {
    if (!line.starts_with(kFormKey)) continue;
    if (next == tensors.size() || !ReadForm(line.substr(kFormKey.size()), *tensors[next++]))
      return InvalidModel("the archive's comment does not suit its tensors; compile the model again");
  }
  return OkStatus();
}

}  // namespace markeb::raw
