#include "formats/pte/kernels.h"

#include <algorithm>
#include <cmath>
#include <string_view>

namespace markeb::pte {
namespace {

// What quantisation takes: (input, scale, zero point, least, most, types..., output, output).
struct Affinity {
  float scale = 1;
  int64_t zero_point = 0;
  int64_t least = 0;
  int64_t most = 0;
  DataType type = DataType::kInt8;
};

std::optional<Affinity> AffinityOf(const Instruction& call, const Frame& frame, const Tensor& real,
                                   const Tensor& stored) {
  const std::optional<DataType> type = IntegerTypeOf(stored.type);
  if (call.arguments.size() < 8 || real.type != TensorType::kFloat32 || !type || SizeOf(*type) > 4 ||
      real.ElementCount() != stored.ElementCount()) {
    return std::nullopt;
  }
  const auto* scale = std::get_if<double>(&frame.value(call.arguments[1]));
  int64_t figures[3];
  for (size_t i = 0; i < std::size(figures); ++i) {
    const auto* figure = std::get_if<int64_t>(&frame.value(call.arguments[2 + i]));
    if (figure == nullptr || *figure < INT32_MIN || *figure > INT32_MAX) return std::nullopt;
    figures[i] = *figure;
  }
  if (scale == nullptr || !(std::abs(*scale) < 1e38) || figures[1] > figures[2]) return std::nullopt;
  return Affinity{static_cast<float>(*scale), figures[0], figures[1], figures[2], *type};
}

// By the scale's reciprocal, with ties to even.
bool Quantise(const Instruction& call, Frame& frame, int from, int to) {
  const std::optional<Affinity> affinity = AffinityOf(call, frame, *frame.tensor(from), *frame.tensor(to));
  if (!affinity) return false;
  const float factor = 1 / affinity->scale;
  const Bytes reals(frame.Memory(from).begin(), frame.Memory(from).end());
  for (size_t i = 0; i < reals.size() / sizeof(float); ++i) {
    const double value =
        std::nearbyint(Load<float>(&reals[i * sizeof(float)]) * factor) + static_cast<double>(affinity->zero_point);
    const auto least = static_cast<double>(affinity->least);
    StoreElement(affinity->type, &frame.Memory(to)[i * SizeOf(affinity->type)],
                 static_cast<int64_t>(value > least ? std::min(value, static_cast<double>(affinity->most)) : least));
  }
  return true;
}

bool Dequantise(const Instruction& call, Frame& frame, int from, int to) {
  const std::optional<Affinity> affinity = AffinityOf(call, frame, *frame.tensor(to), *frame.tensor(from));
  if (!affinity) return false;
  const Bytes elements(frame.Memory(from).begin(), frame.Memory(from).end());
  for (size_t i = 0; i < elements.size() / SizeOf(affinity->type); ++i) {
    const int64_t value = LoadElement(affinity->type, &elements[i * SizeOf(affinity->type)]) - affinity->zero_point;
    Store(&frame.Memory(to)[i * sizeof(float)], static_cast<float>(value) * affinity->scale);
  }
  return true;
}

bool HoldAlike(const Frame& frame, int a, int b) {
  return frame.tensor(a) != nullptr && frame.tensor(a)->type == frame.tensor(b)->type &&
         frame.tensor(a)->ElementCount() == frame.tensor(b)->ElementCount();
}

bool Copy(const Instruction&, Frame& frame, int from, int to) {
  if (!HoldAlike(frame, from, to)) return false;
  frame.Write(to, frame.Read(from));
  return true;
}

// (target, source, ...)
bool CopyInPlace(const Instruction& call, Frame& frame, int target, int) {
  return call.arguments.size() > 2 && Copy(call, frame, call.arguments[1], target);
}

bool View(const Instruction&, Frame& frame, int from, int to) {
  if (!HoldAlike(frame, from, to)) return false;
  frame.Alias(to, from);
  return true;
}

// It takes the first argument and the last, which are tensors.
using Kernel = bool (*)(const Instruction&, Frame&, int, int);

constexpr std::pair<std::string_view, Kernel> kKernels[] = {
    {"quantized_decomposed::quantize_per_tensor.out", Quantise},
    {"quantized_decomposed::dequantize_per_tensor.out", Dequantise},
    {"cortex_m::quantize_per_tensor.out", Quantise},
    {"cortex_m::dequantize_per_tensor.out", Dequantise},
    {"executorch_prim::et_view.default", View},
    {"aten::view_copy.out", Copy},
    {"aten::alias_copy.out", Copy},
    {"aten::clone.out", Copy},
    {"dim_order_ops::_clone_dim_order.out", Copy},
    {"dim_order_ops::_to_dim_order_copy.out", Copy},
    {"aten::copy_", CopyInPlace},
};

}  // namespace

bool RunKernel(const Instruction& call, Frame& frame) {
  const int first = call.arguments.front();
  const int last = call.arguments.back();
  if (frame.tensor(first) == nullptr || frame.tensor(last) == nullptr) return false;
  for (const auto& [name, kernel] : kKernels) {
    if (name == frame.method().kernels[call.target]) return kernel(call, frame, first, last);
  }
  return false;
}

}  // namespace markeb::pte
