// What markeb records in a compiled file beside the model, as lines of `key=value`. No run-time reads it.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "target/target.h"

namespace markeb::model {

struct Notes {
  std::string system_config;
  std::string memory_mode;
  std::optional<target::Target> memories;  // Unless the two names are built in and mean the same. It has no NPU.
  bool has_new_edges = false;              // Inputs or outputs are in another form than the source's.
  std::vector<std::string> added_outputs;  // The printable names of the source's inner tensors that follow its outputs.
  bool keeps_inputs = false;

  void SetTarget(const target::Target& target);
  // Nothing if the notes name none that suits `npu`.
  std::optional<target::Target> TargetFor(const target::Npu& npu) const;
};

std::string ToText(const Notes& notes);
// The text is untrusted. Lines that make no sense are passed over.
Notes ParseNotes(std::string_view text);

}  // namespace markeb::model
