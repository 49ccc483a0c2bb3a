// The values of one method while it runs, in memory that is laid out as the file plans it.
#pragma once

#include <span>
#include <vector>

#include "formats/pte/file/model.h"
#include "support/status.h"

namespace markeb::pte {

// Where ExecuTorch plans the buffers that several methods share.
inline constexpr int kSharedMemory = 2;

class Frame {
 public:
  // What a frame for `method` allocates.
  static int64_t BytesFor(const Method& method);
  // `shared` stands for its memory kSharedMemory, unless it is empty.
  Frame(const Method& method, std::span<uint8_t> shared);
  Frame(const Frame&) = delete;

  const Method& method() const { return method_; }
  // A move makes one value stand for another.
  int Resolved(int value) const { return sources_[value]; }
  const Value& value(int index) const { return method_.values[Resolved(index)]; }
  const Tensor* tensor(int index) const { return method_.TensorAt(Resolved(index)); }
  void Move(int source, int target) { sources_[target] = Resolved(source); }

  // The rest takes only tensors. These two have the elements in the order of the memory.
  std::span<uint8_t> Memory(int index) const { return memory_[Resolved(index)]; }
  // `view` has the size of `base`, and from now on its bytes.
  void Alias(int view, int base) { memory_[Resolved(view)] = Memory(base); }
  // These two have them in the order of the shape.
  Bytes Read(int index) const;
  void Write(int index, ByteSpan dense);

 private:
  const Method& method_;
  std::vector<Bytes> storage_;  // The planned memories, and then each other tensor's.
  std::vector<int> sources_;
  std::vector<std::span<uint8_t>> memory_;
};

}  // namespace markeb::pte
