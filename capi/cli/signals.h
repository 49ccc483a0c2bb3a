// Puts off the signals that end a process.
#pragma once

#include <vector>

namespace markeb::cli {

// While one of these lives, such a signal is only noted. It takes its effect when the object goes.
class HeldSignals {
 public:
  HeldSignals();
  HeldSignals(const HeldSignals&) = delete;
  HeldSignals& operator=(const HeldSignals&) = delete;
  ~HeldSignals();

  static bool HasArrived();

 private:
  std::vector<void (*)(int)> earlier_handlers_;
};

}  // namespace markeb::cli
