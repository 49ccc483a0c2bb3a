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
  // The parameter of the wait that leaves room for one more operation, if there is none. It forgets likewise.
  std::optional<int> MakeRoom();
  // If there is no room, the oldest operation is taken to have finished.
  void Start(Accesses accesses);

 private:
  int capacity_;
  std::vector<Accesses> running_;
};

}  // namespace markeb::lowering
