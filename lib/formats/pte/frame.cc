#include "formats/pte/frame.h"

#include <algorithm>
#include <numeric>

namespace markeb::pte {
namespace {

// Calls visit(place in the shape's order, place in memory) for each element, with both in bytes.
template <typename Visit>
void ForEachElement(const Tensor& tensor, Visit visit) {
  const Shape& shape = tensor.shape;
  Shape strides(shape.size());
  int64_t stride = tensor.ElementBytes();
  for (size_t i = shape.size(); i-- > 0; stride *= shape[tensor.axis_order[i]]) strides[tensor.axis_order[i]] = stride;
  for (int64_t element = 0, count = tensor.ElementCount(); element < count; ++element) {
    int64_t stored = 0;
    int64_t rest = element;
    for (size_t axis = shape.size(); axis-- > 0; rest /= shape[axis]) stored += rest % shape[axis] * strides[axis];
    visit(element * tensor.ElementBytes(), stored);
  }
}

bool IsInShapeOrder(const Tensor& tensor) { return std::is_sorted(tensor.axis_order.begin(), tensor.axis_order.end()); }

}  // namespace

int64_t Frame::BytesFor(const Method& method) {
  int64_t bytes = std::accumulate(method.memory_bytes.begin(), method.memory_bytes.end(), int64_t{0});
  for (const Value& value : method.values) {
    const auto* tensor = std::get_if<Tensor>(&value);
    if (tensor != nullptr && (tensor->memory == 0 || !tensor->data.empty())) bytes += tensor->ByteSize();
  }
  return bytes;
}

Frame::Frame(const Method& method, std::span<uint8_t> shared)
    : method_(method), sources_(method.values.size()), memory_(method.values.size()) {
  std::iota(sources_.begin(), sources_.end(), 0);
  for (const int64_t bytes : method.memory_bytes) storage_.emplace_back(bytes);
  for (int index = 0; index < std::ssize(method.values); ++index) {
    const Tensor* own = method.TensorAt(index);
    if (own == nullptr) continue;
    if (own->memory == 0) storage_.emplace_back(own->ByteSize());
    const std::span<uint8_t> planned = own->memory == kSharedMemory && !shared.empty()
                                           ? shared
                                           : std::span(storage_[own->memory == 0 ? storage_.size() - 1 : own->memory]);
    memory_[index] = planned.subspan(own->memory == 0 ? 0 : own->offset, own->ByteSize());
    std::ranges::copy(own->data, memory_[index].begin());
  }
}

Bytes Frame::Read(int index) const {
  const Tensor& own = *tensor(index);
  const ByteSpan memory = Memory(index);
  Bytes dense(memory.begin(), memory.end());
  if (IsInShapeOrder(own)) return dense;
  ForEachElement(own,
                 [&](int64_t at, int64_t stored) { std::copy_n(&memory[stored], own.ElementBytes(), &dense[at]); });
  return dense;
}

void Frame::Write(int index, ByteSpan dense) {
  const Tensor& own = *tensor(index);
  const std::span<uint8_t> memory = Memory(index);
  if (IsInShapeOrder(own)) {
    std::ranges::copy(dense, memory.begin());
    return;
  }
  ForEachElement(own,
                 [&](int64_t at, int64_t stored) { std::copy_n(&dense[at], own.ElementBytes(), &memory[stored]); });
}

}  // namespace markeb::pte
