// What all the plans of one compile have in common, worked out once.
#pragma once

#include <map>
#include <memory>
#include <span>
#include <tuple>
#include <vector>

#include "cost/workload.h"
#include "support/context.h"
#include "weights/encoder.h"

namespace markeb::schedule {

// All that the encoder is given.
using BlobKey = std::tuple<const Filter*, Range, weights::Traversal, weights::Parts>;
using Blob = std::shared_ptr<const weights::Encoded>;

// It knows a filter by its address, so every filter that it has seen must outlive it.
class Memo {
 public:
  explicit Memo(const target::Target& target) : target_(target) {}

  const weights::Statistics& StatisticsOf(const Filter& filter);
  const std::optional<target::Blocking>& BlockingOf(const cost::Workload& workload);
  StatusOr<std::vector<Blob>> Encode(std::span<const BlobKey> keys, const Context& context);

  int64_t weights_encoded() const { return weights_encoded_; }

 private:
  struct WorkloadLess {
    bool operator()(const cost::Workload& a, const cost::Workload& b) const;
  };

  const target::Target& target_;
  std::map<const Filter*, weights::Statistics> statistics_;
  std::map<cost::Workload, std::optional<target::Blocking>, WorkloadLess> blockings_;
  std::map<BlobKey, Blob> blobs_;
  int64_t weights_encoded_ = 0;
};

}  // namespace markeb::schedule
