// Searches for inputs that reach a network: fresh patterns take turns with variations of those that reached furthest.
#pragma once

#include <vector>

#include "model/session.h"
#include "run/verify/coverage.h"
#include "run/verify/patterns.h"

namespace markeb::run {

class InputSearch {
 public:
  // For the session's present entry.
  InputSearch(const model::Session& session, uint64_t seed);

  // Where a model refuses made-up values, integers of 32 bits and more are the likely cause: indices, counts,
  // positions. The first call keeps those small; the second keeps the values of the last Adopt, or else 0. False if
  // there was nothing left to tame.
  bool Tame();

  std::vector<Bytes> Next();
  // Takes a set of the user's as the last one made.
  void Adopt(const std::vector<Bytes>& inputs);
  // With what the last set gained.
  void Reward(const Coverage::Gain& gain);

 private:
  struct Input {
    model::Tensor tensor;
    model::ValueRange range;
    bool has_own_range = false;  // Not that of its type.
    bool is_fixed = false;
    Bytes fixed;

    double width() const;
    float zero() const;
    Bytes Encode(const Pattern& pattern) const;
    Pattern Decode(ByteSpan bytes) const;
  };

  struct Parent {
    double score = 0;
    std::vector<Pattern> patterns;
  };

  std::vector<Input> inputs_;
  Dice dice_;
  size_t most_parents_ = 0;
  int sets_ = 0;
  int styles_ = 0;
  std::vector<Pattern> last_;
  std::vector<Parent> parents_;  // The best first.
};

}  // namespace markeb::run
