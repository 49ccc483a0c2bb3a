// A second copy of the source, which tries made-up inputs first. A run that fails halfway would spoil every history.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "model/session.h"

namespace markeb::run {

class Scout {
 public:
  Scout(std::unique_ptr<model::Session> source, int64_t first_instance, bool refuses_overflows);
  Scout(const Scout&) = delete;
  Scout& operator=(const Scout&) = delete;

  struct Refusal {
    std::string reason;
    bool is_endless = false;
  };
  // Nothing if the subgraph takes these inputs.
  StatusOr<std::optional<Refusal>> Try(int subgraph, const std::vector<Bytes>& inputs, const Context& context);

 private:
  const std::unique_ptr<model::Session> source_;
  const bool refuses_overflows_;
  std::string overflow_;  // In the present run.
};

}  // namespace markeb::run
