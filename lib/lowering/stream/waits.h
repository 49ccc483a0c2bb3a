// The hardware compares no addresses: the stream must wait wherever two engines touch the same byte.
#pragma once

#include <optional>
#include <vector>

#include "lowering/stream/byte_set.h"

namespace markeb::lowering {

// The table memory takes part in conflicts as one more region.
inline constexpr int kTableRegion = 8;

struct Accesses {
  std::vector<ByteSet> reads;
  std::vector<ByteSet> writes;
};

bool AnyMeet(const std::vector<ByteSet>& a, const std::vector<ByteSet>& b);

// The operations of one engine that may still be running, oldest first.
class UnfinishedWork {
 public:
  explicit UnfinishedWork(int capacity) : capacity_(capacity) {}

  // The parameter of the wait that `next` needs, if it needs one. What that wait retires is forgotten.
  std::optional<int> WaitFor(const Accesses& next);
  void Start(Accesses accesses);

 private:
  int capacity_;
  std::vector<Accesses> running_;
};

}  // namespace markeb::lowering
