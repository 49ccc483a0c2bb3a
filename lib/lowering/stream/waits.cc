#include "lowering/stream/waits.h"

#include <utility>

namespace markeb::lowering {

bool AnyMeet(const std::vector<ByteSet>& a, const std::vector<ByteSet>& b) {
  for (const ByteSet& x : a) {
    for (const ByteSet& y : b) {
      if (x.Meets(y)) return true;
    }
  }
  return false;
}

std::optional<int> UnfinishedWork::WaitFor(const Accesses& next) {
  const int count = static_cast<int>(running_.size());
  for (int newer = 0; newer < count; ++newer) {
    const Accesses& earlier = running_[count - 1 - newer];
    if (AnyMeet(earlier.writes, next.reads) || AnyMeet(earlier.writes, next.writes) ||
        AnyMeet(earlier.reads, next.writes)) {
      running_.erase(running_.begin(), running_.end() - newer);
      return newer;
    }
  }
  return std::nullopt;
}

std::optional<int> UnfinishedWork::MakeRoom() {
  if (static_cast<int>(running_.size()) < capacity_) return std::nullopt;
  running_.erase(running_.begin());
  return capacity_ - 1;
}

void UnfinishedWork::Start(Accesses accesses) {
  MakeRoom();
  running_.push_back(std::move(accesses));
}

}  // namespace markeb::lowering
