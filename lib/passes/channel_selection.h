// The hardware cannot step over channels, so a copy that picks or interleaves them moves one at a time. A 1x1
// convolution with one-hot weights moves them all in one pass, and folds into a convolution after it.
#pragma once

#include <optional>

#include "passes/rewriter.h"

namespace markeb::passes {

constexpr bool CanConvolve(DataType type) { return SizeOf(type) == 1 || type == DataType::kInt16; }

// Channel o of the result is channel channels[o] of x's last axis, or `fill` where that is -1.
ValueId SelectChannels(Rewriter& rewriter, ValueId x, const Dims& channels, int64_t fill = 0);
// Whether that is faster than copying each run of `channels` out of a value of `type`.
bool SelectsFasterByConvolution(const ir::Type& type, const Dims& channels);

// A chain of views, or a concatenation, that only picks or interleaves channels becomes a selection.
Replacement FindChannelSelection(Rewriter& rewriter, const Draft& draft);
// A dense convolution reads what a selection reads, with zeros for the channels that it drops.
Replacement FoldChannelSelection(Rewriter& rewriter, const Draft& draft);

}  // namespace markeb::passes
