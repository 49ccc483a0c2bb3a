// What convolutions and pools share: cutting a sliding window down to what the hardware can slide.
#pragma once

#include <functional>
#include <optional>

#include "passes/rewriter.h"

namespace markeb::passes {

inline constexpr int64_t kMaxStride = 3;
inline constexpr size_t kRows = 1;
inline constexpr size_t kColumns = 2;

// Of a Conv or a Pool. `axis` is kRows or kColumns.
const Window& WindowOf(const Draft& draft);
const WindowAxis& AxisOf(const Draft& draft, size_t axis);
WindowAxis& AxisOf(Draft& draft, size_t axis);

// The most padding that the hardware gives a draft's function before the input; it gives one more after it.
int64_t MaxPadding(const Rewriter& rewriter, const Draft& draft);

// Makes `draft` give `outputs` along `axis`, from every `step`th position of its input, starting at `first`. It sets
// the padding for the positions that lie outside the input.
Draft Narrowed(Rewriter& rewriter, Draft draft, size_t axis, int64_t first, int64_t step, int64_t outputs);
// The part of `draft` that makes `count` outputs along `axis`, starting at `first`.
Draft OutputRange(Rewriter& rewriter, const Draft& draft, size_t axis, int64_t first, int64_t count);
// Gives a convolution `taps` along `axis`: new tap t is old tap source(t), or zeros if the filter has no such tap.
void RemapTaps(Draft& draft, size_t axis, int64_t taps, const std::function<int64_t(int64_t)>& source);

// Drops strides that are never taken, and padding and taps that no output needs.
Replacement TidyWindow(Rewriter& rewriter, const Draft& draft);
// Upscales in operations of its own.
Replacement DetachUpscale(Rewriter& rewriter, const Draft& draft);
// For any window: computes too many outputs and skips some, or computes each by itself, whichever is faster.
Replacement SplitStride(Rewriter& rewriter, const Draft& draft, size_t axis);

// The sum that `draft` makes, as a convolution with weights of 1, `bias` and `zero_point` in place of its own.
Draft SumAsConv(const Rewriter& rewriter, Draft draft, int32_t zero_point, int64_t bias = 0);
// An unpadded average that keeps its type and does not scale, as a sum; empty if no reciprocal is exact.
std::optional<Draft> AverageAsSum(const Rewriter& rewriter, const Draft& draft);

// Moves `factor` neighbours along `axis` of a dense convolution's input into its depth; `factor` divides the stride.
Draft FoldIntoDepth(Rewriter& rewriter, const Draft& draft, size_t axis, int64_t factor);

}  // namespace markeb::passes
