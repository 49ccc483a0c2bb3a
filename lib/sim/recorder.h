// Collects findings, each under the offset of the command being looked at.
#pragma once

#include <utility>

#include "sim/findings.h"
#include "support/format.h"

namespace markeb::sim {

class Recorder {
 public:
  void MoveTo(int64_t offset) { offset_ = offset; }
  Findings Take() { return std::move(findings_); }

  // Records a hazard unless `holds`, which it returns.
  template <typename... Args>
  bool Require(bool holds, Fault fault, const absl::FormatSpec<Args...>& format, const Args&... args) {
    if (!holds) Add(findings_.hazards, fault, format, args...);
    return holds;
  }

  // Records a caution unless `holds`.
  template <typename... Args>
  void Expect(bool holds, Fault fault, const absl::FormatSpec<Args...>& format, const Args&... args) {
    if (!holds) Add(findings_.cautions, fault, format, args...);
  }

 private:
  template <typename... Args>
  [[gnu::cold]] void Add(std::vector<Finding>& list, Fault fault, const absl::FormatSpec<Args...>& format,
                         const Args&... args) {
    if (list.size() < Findings::kMaxKept) list.push_back({fault, offset_, safe::StrFormat(format, args...)});
  }

  int64_t offset_ = 0;
  Findings findings_;
};

}  // namespace markeb::sim
