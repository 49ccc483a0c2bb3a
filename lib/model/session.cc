#include "model/session.h"

#include <algorithm>

namespace markeb::model {

void Session::AddHazard(Hazard hazard) {
  constexpr int64_t kMostHazards = 64;
  // What is only unknown must not crowd out what is wrong.
  const bool has_room = std::ranges::count(hazards_, hazard.is_unknown, &Hazard::is_unknown) < kMostHazards;
  if (has_room && std::ranges::count(hazards_, hazard.text, &Hazard::text) == 0) hazards_.push_back(std::move(hazard));
}

void Session::CheckKept(const Tensor& input, ByteSpan given, ByteSpan now) {
  if (!std::ranges::equal(given, now))
    AddHazard({safe::StrFormat("the file promises to keep its input '%s', but overwrites it", input.name)});
}

Status CheckRunMemory(int64_t bytes) {
  constexpr int64_t kMostMiB = 768;
  if (bytes <= kMostMiB << 20) return OkStatus();
  return LimitExceeded("running the model takes %d MiB for its tensors; the limit is %d", bytes >> 20, kMostMiB);
}

}  // namespace markeb::model
