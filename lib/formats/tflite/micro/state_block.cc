#include "formats/tflite/micro/state_block.h"

#include <charconv>

#include "support/math.h"
#include "target/target.h"

namespace markeb::tflite {
namespace {

constexpr char kBlockName[] = "markeb state";

std::string MemberLabel(const std::string& variable) { return "; " + variable + " at "; }

}  // namespace

// A run-time gives the driver an element count as a base's size, and caches are cleaned by that. So a block is bytes.
Tensor EmptyStateBlock(uint8_t fill) {
  return {.name = kBlockName,
          .type = TensorType::kInt8,
          .shape = {0},
          .quantization = {.scales = {1.0f}, .zero_points = {static_cast<int8_t>(fill)}},
          .is_variable = true};
}

int64_t AddToStateBlock(const Tensor& variable, Tensor& block) {
  const int64_t offset = block.shape[0];
  // This lets `verify` compare it. One that stands for a resource has nothing to be compared with.
  if (variable.record != nullptr) block.name += MemberLabel(variable.name) + std::to_string(offset);
  block.shape[0] += RoundUp(variable.ByteSize(), target::kAlignment);
  return offset;
}

std::optional<int64_t> OffsetInStateBlock(const Tensor& block, const std::string& variable) {
  if (!block.is_variable || !block.name.starts_with(kBlockName)) return std::nullopt;
  const std::string label = MemberLabel(variable);
  const size_t at = block.name.find(label);
  if (at == std::string::npos) return std::nullopt;
  uint32_t offset = 0;
  const char* end = block.name.data() + block.name.size();
  if (std::from_chars(block.name.data() + at + label.size(), end, offset).ec != std::errc()) return std::nullopt;
  return offset;
}

}  // namespace markeb::tflite
