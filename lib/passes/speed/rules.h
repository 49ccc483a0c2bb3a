// Rules that trade primitive operators for faster primitive ones. They run once, last.
#pragma once

#include "passes/rewriter.h"

namespace markeb::passes {

Replacement TransposeByConvolution(Rewriter& rewriter, const Draft& draft);
Replacement UseWholeFactors(Rewriter& rewriter, const Draft& draft);
Replacement FillShallowArray(Rewriter& rewriter, const Draft& draft);

inline constexpr Rule kSpeedRules[] = {Lacking<&Capabilities::separate_operand_scales, UseWholeFactors>,
                                       FillShallowArray,
                                       Lacking<&Capabilities::permuted_stores, TransposeByConvolution>};

}  // namespace markeb::passes
