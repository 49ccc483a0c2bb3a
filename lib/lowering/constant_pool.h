// Region 0, laid out in the order of first use. Equal maps and tables are stored once.
#pragma once

#include <map>

#include "support/bytes.h"

namespace markeb::lowering {

class ConstantPool {
 public:
  // One plan has no equal weights, so only a pool of several models need look for those.
  explicit ConstantPool(bool shares_weights = false) : shares_weights_(shares_weights) {}

  // Both return the offset.
  int64_t AddWeights(ByteSpan weights) { return shares_weights_ ? Share(weights) : Append(weights); }
  int64_t Share(ByteSpan content);

  Bytes bytes;

 private:
  int64_t Append(ByteSpan content);

  bool shares_weights_;
  std::map<Bytes, int64_t> shared_;
};

}  // namespace markeb::lowering
