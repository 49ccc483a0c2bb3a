#include "lowering/constant_pool.h"

#include "support/math.h"
#include "target/npu.h"

namespace markeb::lowering {

int64_t ConstantPool::Append(ByteSpan content) {
  const int64_t offset = std::ssize(bytes);
  bytes.insert(bytes.end(), content.begin(), content.end());
  bytes.resize(RoundUp(std::ssize(bytes), target::kAlignment));
  return offset;
}

int64_t ConstantPool::Share(ByteSpan content) {
  const auto [entry, is_new] = shared_.emplace(Bytes(content.begin(), content.end()), 0);
  if (is_new) entry->second = Append(content);
  return entry->second;
}

}  // namespace markeb::lowering
