// Searches for inputs that reach a network: fresh patterns take turns with variations of those that reached furthest.
#pragma once

#include <vector>

#include "driver/run.h"
#include "driver/verify/coverage.h"
#include "driver/verify/patterns.h"

namespace markeb::driver {

// Where a model refuses made-up values, integers of 32 bits and more are the likely cause: indices, counts, positions.
enum class Tameness : uint8_t { kFree, kSmallIntegers, kFixedIntegers };

class InputSearch {
 public:
  // For the session's present entry. Under kFixedIntegers those keep the values of the last Adopt, or else 0.
  InputSearch(const Session& session, uint64_t seed, Tameness tameness);

  bool HasWideIntegers() const;

  std::vector<Bytes> Next();
  // Takes a set of the user's as the last one made.
  void Adopt(const std::vector<Bytes>& inputs);
  // With what the last set gained.
  void Reward(const Coverage::Gain& gain);

 private:
  struct Input {
    tflite::Tensor tensor;
    ValueRange range;
    float zero = 0;
    bool is_fixed = false;
    Bytes fixed;

    double width() const;
    Bytes Encode(const Pattern& pattern) const;
    Pattern Decode(ByteSpan bytes) const;
  };

  struct Parent {
    double score = 0;
    std::vector<Pattern> patterns;
  };

  std::vector<Input> inputs_;
  Dice dice_;
  int sets_ = 0;
  int styles_ = 0;
  std::vector<Pattern> last_;
  std::vector<Parent> parents_;  // The best first.
};

}  // namespace markeb::driver
