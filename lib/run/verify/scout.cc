#include "run/verify/scout.h"

#include <utility>

namespace markeb::run {

Scout::Scout(std::unique_ptr<model::Session> source, int64_t first_instance, bool refuses_overflows)
    : source_(std::move(source)), refuses_overflows_(refuses_overflows) {
  source_->Attach({.on_skipped = [](const std::string&) {},
                   .first_instance = first_instance,
                   .on_overflow = [this](const model::Overflow& overflow) { overflow_ = overflow.op + " overflows"; }});
}

StatusOr<std::optional<Scout::Refusal>> Scout::Try(int subgraph, const std::vector<Bytes>& inputs,
                                                   const Context& context) {
  source_->Select(subgraph);
  overflow_.clear();
  const Status status = source_->Invoke(std::vector<ByteSpan>(inputs.begin(), inputs.end()), context).status();
  if (model::RefusesInputs(status)) return Refusal{MessageOf(status), status.code() == error::kLimitExceeded};
  MARKEB_RETURN_IF_ERROR(status);
  return refuses_overflows_ && !overflow_.empty() ? std::optional(Refusal{overflow_}) : std::nullopt;
}

}  // namespace markeb::run
