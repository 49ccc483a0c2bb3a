// What a self-test knows: each inference's inputs and answers, and enough to run its jobs again without the rest.
#pragma once

#include <vector>

#include "model/model.h"
#include "selftest/forms.h"

namespace markeb::selftest {

// What the CPU has put in the NPU's memory since the job before.
struct Piece {
  int region = 0;
  int64_t offset = 0;
  Bytes data;
};

struct Job {
  int stream = 0;
  std::vector<Piece> pieces;
  std::vector<uint32_t> checksums;  // Of each step's results.
};

struct Inference {
  std::vector<Bytes> inputs;
  std::vector<Bytes> outputs;
  std::vector<Job> jobs;  // They need nothing of an earlier inference.
};

struct Script {
  Forms forms;
  std::vector<Inference> inferences;
};

struct Subject {
  const model::Model& source;
  const model::Model& compiled;
  model::RunOptions options;
  bool follows_source = true;  // No option has changed what the model computes.
};

// FNV-1a, as the generated C computes it.
inline constexpr uint32_t kEmptyChecksum = 0x811C9DC5;
uint32_t Checksum(ByteSpan bytes, uint32_t so_far = kEmptyChecksum);

// `forms` has the compiled model's streams, and then any loader's. It fails unless the answers are the source's too.
// A step whose results hold bytes that the hardware leaves undefined loses them.
StatusOr<Script> Record(const Subject& subject, Forms forms);

}  // namespace markeb::selftest
