// The rules that bring operators inside an NPU's limits. Each takes one step; the rewriter runs them until none
// applies.
#pragma once

#include "passes/rewriter.h"

namespace markeb::passes {

Replacement LegalizeConv(Rewriter& rewriter, const Site& site);
Replacement LegalizePool(Rewriter& rewriter, const Site& site);
Replacement LegalizeConvert(Rewriter& rewriter, const Site& site);
Replacement LegalizeElementwise(Rewriter& rewriter, const Site& site);
Replacement LegalizeMatMul(Rewriter& rewriter, const Site& site);
Replacement LegalizeResize(Rewriter& rewriter, const Site& site);
Replacement LegalizeIndexing(Rewriter& rewriter, const Site& site);
Replacement LegalizeSignedShift(Rewriter& rewriter, const Site& site);
Replacement LegalizeOverflow(Rewriter& rewriter, const Site& site);
Replacement LegalizeLongConvSums(Rewriter& rewriter, const Site& site);  // Of a Conv.
Replacement LegalizeLongReduction(Rewriter& rewriter, const Site& site);
// The output stage of any operator.
Replacement LegalizeStage(Rewriter& rewriter, const Site& site);

Replacement ExpandTransposeConv(Rewriter& rewriter, const Site& site);
Replacement ExpandReduce(Rewriter& rewriter, const Site& site);
Replacement ExpandPad(Rewriter& rewriter, const Site& site);
Replacement ExpandBroadcast(Rewriter& rewriter, const Site& site);

// Computes operators of constants, unless that would store more bytes.
Replacement FoldConstants(Rewriter& rewriter, const Site& site);

inline constexpr Rule kLegalizingRules[] = {
    FoldConstants,       ExpandTransposeConv, LegalizeLongReduction, ExpandReduce,   ExpandPad,        ExpandBroadcast,
    LegalizeConv,        LegalizePool,        LegalizeMatMul,        LegalizeResize, LegalizeIndexing, LegalizeOverflow,
    LegalizeSignedShift, LegalizeElementwise, LegalizeStage,         LegalizeConvert};

inline bool IsPrimitive(Rewriter& rewriter, const Site& site) {
  const Replacement replacement = rewriter.Try(kLegalizingRules, site);
  return replacement.ok() && !replacement->valid();
}

}  // namespace markeb::passes
