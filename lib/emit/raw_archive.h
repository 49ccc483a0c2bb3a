// Vela's raw format: one stream with its constants and layout, as a NumPy .npz archive.
#pragma once

#include <string>
#include <vector>

#include "report/report.h"
#include "support/bytes.h"
#include "support/status.h"

namespace markeb::emit {

struct RawProgram {
  ByteSpan payload;
  ByteSpan constants;
  int64_t arena_bytes = 0;
  int64_t fast_bytes = 0;
  std::vector<report::Tensor> inputs;
  std::vector<report::Tensor> outputs;
  std::vector<report::Tensor> variables;
  bool from_markeb = false;  // Set when reading.
};

// Fails for a tensor of more than six axes.
StatusOr<std::string> WriteRawArchive(const RawProgram& program);

// Whether it is a zip archive that holds a command stream.
bool IsRawArchive(ByteSpan file);

// `file` is untrusted, and the result points into it. Every tensor lies inside its region. The quantisation is pickled,
// and is not read; tensors get made-up names and the signed type of their size.
StatusOr<RawProgram> ReadRawArchive(ByteSpan file);

}  // namespace markeb::emit
