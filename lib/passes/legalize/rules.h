// The rules that bring operators inside an NPU's limits. Each takes one step; the rewriter runs them until none
// applies.
#pragma once

#include "passes/rewriter.h"

namespace markeb::passes {

Replacement ExpandSoftmax(Rewriter& rewriter, const Draft& draft);
// A convolution of a list of pixels becomes one of an image.
Replacement FoldPixelList(Rewriter& rewriter, const Draft& draft);
// Only positive values are known to work on every NPU, so 1 is counted in place of any other, and the count corrected.
Replacement GuardLeadingZeros(Rewriter& rewriter, const Draft& draft);
// A shift that normalises a value cannot overflow, so it need not wrap.
Replacement UnwrapNormalization(Rewriter& rewriter, const Draft& draft);

// These run once, on the graph as imported. So every other rule sees what they make, and they themselves do not.
inline constexpr Rule kOpeningRules[] = {ExpandSoftmax, FoldPixelList, GuardLeadingZeros, UnwrapNormalization};

Replacement LegalizeConv(Rewriter& rewriter, const Draft& draft);
Replacement LegalizePool(Rewriter& rewriter, const Draft& draft);
Replacement LegalizeConvert(Rewriter& rewriter, const Draft& draft);
Replacement LegalizeElementwise(Rewriter& rewriter, const Draft& draft);
Replacement LegalizeMatMul(Rewriter& rewriter, const Draft& draft);
Replacement LegalizeResize(Rewriter& rewriter, const Draft& draft);
Replacement LegalizeIndexing(Rewriter& rewriter, const Draft& draft);
Replacement LegalizeLongConvSums(Rewriter& rewriter, const Draft& draft);  // Of a Conv.
Replacement MultiplyByDigits(Rewriter& rewriter, const Draft& draft);      // Of a MatMul.
Replacement LegalizeLongReduction(Rewriter& rewriter, const Draft& draft);
// The output stage of any operator.
Replacement LegalizeStage(Rewriter& rewriter, const Draft& draft);

Replacement ExpandTransposeConv(Rewriter& rewriter, const Draft& draft);
Replacement ExpandReduce(Rewriter& rewriter, const Draft& draft);
Replacement ExpandPad(Rewriter& rewriter, const Draft& draft);
Replacement ExpandBroadcast(Rewriter& rewriter, const Draft& draft);
Replacement ExpandSignedShift(Rewriter& rewriter, const Draft& draft);
Replacement ExpandOverflow(Rewriter& rewriter, const Draft& draft);

// Computes operators of constants, unless that would store more bytes.
Replacement FoldConstants(Rewriter& rewriter, const Draft& draft);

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

inline bool IsPrimitive(Rewriter& rewriter, const Draft& draft) {
  const Replacement replacement = rewriter.Try(kLegalizingRules, draft);
  return replacement.ok() && !replacement->valid();
}

}  // namespace markeb::passes
