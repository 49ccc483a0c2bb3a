// An embedding has more rows than inputs can look up. Those that none did must be in the compiled file as they are.
#pragma once

#include <cstdint>
#include <vector>

#include "model/layer.h"
#include "support/bytes.h"

namespace markeb::run {

class EmbeddingRows {
 public:
  // Has no rows unless the layer is an embedding.
  explicit EmbeddingRows(const model::Layer& layer);

  void Add(ByteSpan result);
  // Different rows that were in no result. 0 if the file holds the whole table.
  int64_t CountUnchecked(ByteSpan compiled_file) const;

 private:
  ByteSpan table_;
  size_t row_bytes_;
  std::vector<uint64_t> digests_;  // Of the different rows, sorted.
  std::vector<bool> is_seen_;
};

}  // namespace markeb::run
