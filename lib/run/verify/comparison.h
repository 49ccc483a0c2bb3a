// Runs both models on one set of inputs after another, and compares the tensors that both files name.
#pragma once

#include <deque>
#include <map>
#include <string>
#include <vector>

#include "model/session.h"
#include "run/verify.h"

namespace markeb::run {

// In each run the compiled model goes first and leaves its few visible tensors for the source to compare with, so the
// first difference is the first in the source's order.
class Comparison {
 public:
  // Completes the probes and attaches them. `added_outputs` are as in model::Notes.
  Comparison(model::Session& source, model::Probe source_probe, model::Session& compiled, model::Probe compiled_probe,
             std::vector<std::string> added_outputs);

  enum class Outcome : uint8_t {
    kRan,
    kRefused,  // The source does not take these made-up inputs.
    kEnded,    // No further run could tell more.
  };
  StatusOr<Outcome> Run(const std::vector<Bytes>& inputs, bool inputs_are_made_up, const Context& context);

  int runs() const { return result_.runs; }
  bool is_wrong() const { return result_.difference || !fault_.empty() || !result_.hazards.empty(); }
  bool has_overflowed() const { return !overflow_.empty(); }
  // Whether every run was whole and had a true result, so that inner values can be compared too.
  bool is_sound() const;

  // The verdict and the message leave inner values out.
  Verification Conclude() &&;

 private:
  struct Recorded {
    model::Tensor tensor;      // If dynamic, it has the shape of its last value.
    std::deque<Bytes> values;  // One for each time round a loop.
  };

  void Record(const std::string& key, const model::Tensor& tensor, ByteSpan data);
  void Match(const std::string& key, const model::Tensor& tensor, ByteSpan data);
  void AwaitAddedOutputs(const std::vector<Bytes>& outputs);
  void MatchAddedOutput(const std::string& key, const model::Tensor& tensor, ByteSpan data);
  void Compare(const model::Tensor& tensor, ByteSpan expected, ByteSpan actual);
  void NoteOverflow(const model::Overflow& overflow);
  std::string Message() const;

  model::Session& source_;
  model::Session& compiled_;
  const std::vector<std::string> added_outputs_;
  std::map<std::string, std::pair<model::Tensor, Bytes>>
      awaited_;  // Those of this run that the source has yet to make.
  std::map<std::string, Recorded> recorded_;
  std::map<std::string, std::pair<int64_t, int64_t>> skipped_;  // How often in the source, and in the compiled model.
  std::string fault_;                                           // Why the compiled model is wrong, values aside.
  std::string obstacle_;                                        // Why nothing can be said.
  std::string unknown_;                                // The first unconfirmed behaviour in another compiler's stream.
  std::string overflow_;                               // Where the source first overflowed.
  std::string shared_overflow_;                        // The first elementwise operator that overflowed on both sides.
  std::map<std::string, int64_t> compiled_overflows_;  // In this run, and not yet met in the source.
  bool diverged_ = false;                              // In this run the source has overflowed by itself.
  size_t hazards_seen_ = 0;
  Verification result_;
};

}  // namespace markeb::run
