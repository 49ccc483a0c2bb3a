#include "passes/speed/rules.h"

#include "passes/speed/cheap_add.h"
#include "passes/speed/gather_taps.h"

namespace markeb::passes {

Replacement UseWholeFactors(Rewriter& rewriter, const Site& site) {
  // A smaller sum waits for its commands, not for the output stage.
  constexpr int64_t kFewestElements = 512;
  const auto* sum = site.As<ir::Elementwise>();
  if (sum == nullptr || site.type.Elements() < kFewestElements) return kKeep;
  std::optional<ir::Elementwise> cheap = WithWholeFactors(*sum, rewriter.element(site.x()), site.type.element);
  return cheap ? rewriter.Add(*std::move(cheap), site.operands, site.type) : kKeep;
}

Replacement FillShallowArray(Rewriter& rewriter, const Site& site) {
  const auto* conv = site.As<ir::Conv>();
  if (conv == nullptr) return kKeep;
  const ValueId x = site.x();
  // A legal convolution may ask for fewer outputs than its window yields, and the gathering would make them all.
  const auto& input = rewriter.graph().type(x).shape;
  if (site.type.shape[1] != ir::WindowOutputs(input[1], conv->window.y) ||
      site.type.shape[2] != ir::WindowOutputs(input[2], conv->window.x)) {
    return kKeep;
  }
  const bool dense_input =
      rewriter.Producer<ir::Input>(x) || rewriter.Producer<ir::Opaque>(x) || rewriter.Producer<ir::Reshape>(x);
  return GatherTaps(rewriter, rewriter.npu(), x, *conv, site.type.element, dense_input).value_or(kKeep);
}

}  // namespace markeb::passes
