// Runs a model and digests the values that something reads, so that two runs can be told apart.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "model/session.h"
#include "subject.h"

namespace markeb::mutation {

// Of the elements that are read, in one tensor or in a part of one command's result.
struct Digest {
  std::string place;
  uint64_t hash = 0;

  bool operator==(const Digest&) const = default;
};

struct Reads {
  std::vector<Digest> inner;  // In running order.
  std::vector<Bytes> outputs;
};

class ReadRecorder {
 public:
  // `file` is the subject's or a mutant of it. What is read is taken from the subject, which must outlive the result.
  static StatusOr<std::unique_ptr<ReadRecorder>> Open(const Subject& subject, ByteSpan file);

  // Takes the bytes of one inference, input after input, off the front of `inputs`.
  StatusOr<Reads> RunNext(ByteSpan& inputs);

 private:
  void AddTensor(const model::Tensor& tensor, ByteSpan data);
  void AddResult(const Subject& subject, int subgraph, int step, const sim::Computed& computed);

  std::unique_ptr<model::Session> session_;
  std::map<std::string, std::vector<bool>> is_read_;  // For each element of each tensor that a CPU operator uses.
  std::vector<Digest> digests_;
};

}  // namespace markeb::mutation
