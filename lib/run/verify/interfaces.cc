#include "run/verify/interfaces.h"

#include <map>
#include <vector>

#include "absl/base/casts.h"
#include "run/verify/edges.h"
#include "support/text.h"

namespace markeb::run {
namespace {

// Empty if the two agree.
std::string CompareInterface(const char* role, const std::vector<model::Tensor>& source,
                             const std::vector<model::Tensor>& compiled, bool may_differ, size_t added) {
  if (source.size() + added != compiled.size())
    return safe::StrFormat("the source has %d %ss and the compiled model %d", source.size(), role, compiled.size());
  const auto text = [](const model::Tensor& tensor) -> std::string {
    std::string plain = NameOf(tensor.type) + " " + ShapeText(tensor.shape);
    if (tensor.quantization.scales.empty()) return plain;
    return safe::StrFormat("%s (scale %g, zero point %d)", plain, tensor.quantization.scale(),
                           tensor.quantization.zero_point());
  };
  for (size_t i = 0; i < source.size(); ++i) {
    if (HoldsSameValues(source[i], compiled[i]) || (may_differ && IsOtherForm(source[i], compiled[i]))) continue;
    return safe::StrFormat("%s %d is %s in the source and %s in the compiled model", role, i, text(source[i]),
                           text(compiled[i]));
  }
  return "";
}

}  // namespace

// Raw output does not record types and scales, so those are compared only where both sides have them.
bool HoldsSameValues(const model::Tensor& a, const model::Tensor& b) {
  if ((a.ByteSize() != b.ByteSize() && !(a.is_dynamic && b.is_dynamic)) || BitsOf(a.type) != BitsOf(b.type))
    return false;
  if (a.quantization.scales.empty() || b.quantization.scales.empty()) return true;
  return a.type == b.type && a.quantization.zero_point() == b.quantization.zero_point() &&
         absl::bit_cast<uint32_t>(a.quantization.scale()) == absl::bit_cast<uint32_t>(b.quantization.scale());
}

std::string CompareInterfaces(const model::Session& source, const model::Session& compiled, bool has_new_edges,
                              size_t added_outputs) {
  const std::string mismatch = CompareInterface("input", source.inputs(), compiled.inputs(), has_new_edges, 0);
  if (!mismatch.empty()) return mismatch;
  return CompareInterface("output", source.outputs(), compiled.outputs(), has_new_edges, added_outputs);
}

std::string CompareSignatures(const model::Session& source, const model::Session& compiled) {
  const std::map<std::string, model::SignatureUse> others = compiled.signatures();
  for (const auto& [key, use] : source.signatures()) {
    if (const auto other = others.find(key); other == others.end() || other->second == use) continue;
    return safe::StrFormat("signature '%s' names another subgraph or other tensors in the compiled model",
                           Printable(key));
  }
  return "";
}

std::string FindLostSignature(const model::Session& source, const model::Session& compiled) {
  const std::map<std::string, model::SignatureUse> others = compiled.signatures();
  for (const auto& [key, use] : source.signatures()) {
    if (use.subgraph != 0 && !others.contains(key))
      return safe::StrFormat("the compiled model has no signature '%s'", Printable(key));
  }
  return "";
}

}  // namespace markeb::run
