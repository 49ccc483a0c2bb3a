// The rules that bring operators inside an NPU's limits. Each takes one step; the rewriter runs them until none
// applies.
#pragma once

#include "passes/rewriter.h"

namespace markeb::passes {

Replacement ExpandSoftmax(Rewriter& rewriter, const Site& site);
// A convolution of a list of pixels becomes one of an image.
Replacement FoldPixelList(Rewriter& rewriter, const Site& site);
// Only positive values are known to work on every NPU, so 1 is counted in place of any other, and the count corrected.
Replacement GuardLeadingZeros(Rewriter& rewriter, const Site& site);
// A shift that normalises a value cannot overflow, so it need not wrap.
Replacement UnwrapNormalization(Rewriter& rewriter, const Site& site);

// These run once, on the graph as imported. So every other rule sees what they make, and they themselves do not.
inline constexpr Rule kOpeningRules[] = {ExpandSoftmax, FoldPixelList, GuardLeadingZeros, UnwrapNormalization};

Replacement LegalizeConv(Rewriter& rewriter, const Site& site);
Replacement LegalizePool(Rewriter& rewriter, const Site& site);
Replacement LegalizeConvert(Rewriter& rewriter, const Site& site);
Replacement LegalizeElementwise(Rewriter& rewriter, const Site& site);
Replacement LegalizeMatMul(Rewriter& rewriter, const Site& site);
Replacement LegalizeResize(Rewriter& rewriter, const Site& site);
Replacement LegalizeIndexing(Rewriter& rewriter, const Site& site);
Replacement LegalizeLongConvSums(Rewriter& rewriter, const Site& site);  // Of a Conv.
Replacement LegalizeLongReduction(Rewriter& rewriter, const Site& site);
// The output stage of any operator.
Replacement LegalizeStage(Rewriter& rewriter, const Site& site);

Replacement ExpandTransposeConv(Rewriter& rewriter, const Site& site);
Replacement ExpandReduce(Rewriter& rewriter, const Site& site);
Replacement ExpandPad(Rewriter& rewriter, const Site& site);
Replacement ExpandBroadcast(Rewriter& rewriter, const Site& site);
Replacement ExpandSignedShift(Rewriter& rewriter, const Site& site);
Replacement ExpandOverflow(Rewriter& rewriter, const Site& site);

// Computes operators of constants, unless that would store more bytes.
Replacement FoldConstants(Rewriter& rewriter, const Site& site);

inline constexpr Rule kLegalizingRules[] = {FoldConstants,
                                            ExpandTransposeConv,
                                            LegalizeLongReduction,
                                            ExpandReduce,
                                            ExpandPad,
                                            ExpandBroadcast,
                                            LegalizeConv,
                                            LegalizePool,
                                            LegalizeMatMul,
                                            LegalizeResize,
                                            LegalizeIndexing,
                                            Lacking<&Capabilities::wrapping, ExpandOverflow>,
                                            Lacking<&Capabilities::signed_shifts, ExpandSignedShift>,
                                            LegalizeElementwise,
                                            LegalizeStage,
                                            LegalizeConvert};

inline bool IsPrimitive(Rewriter& rewriter, const Site& site) {
  const Replacement replacement = rewriter.Try(kLegalizingRules, site);
  return replacement.ok() && !replacement->valid();
}

}  // namespace markeb::passes
