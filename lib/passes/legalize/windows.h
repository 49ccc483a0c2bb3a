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
const Window& WindowOf(const Site& site);
const WindowAxis& AxisOf(const Site& site, size_t axis);
WindowAxis& AxisOf(Site& site, size_t axis);

// The most padding that the hardware gives a site's function before the input; it gives one more after it.
int64_t MaxPadding(const Rewriter& rewriter, const Site& site);

// Makes `site` give `outputs` along `axis`, from every `step`th position of its input, starting at `first`. It sets the
// padding for the positions that lie outside the input.
Site Narrowed(Rewriter& rewriter, Site site, size_t axis, int64_t first, int64_t step, int64_t outputs);
// The part of `site` that makes `count` outputs along `axis`, starting at `first`.
Site OutputRange(Rewriter& rewriter, const Site& site, size_t axis, int64_t first, int64_t count);
// Gives a convolution `taps` along `axis`: new tap t is old tap source(t), or zeros if the filter has no such tap.
void RemapTaps(Site& site, size_t axis, int64_t taps, const std::function<int64_t(int64_t)>& source);

// Drops strides that are never taken, and padding and taps that no output needs.
Replacement TidyWindow(Rewriter& rewriter, const Site& site);
// Upscales in operations of its own.
Replacement DetachUpscale(Rewriter& rewriter, const Site& site);
// For any window: computes too many outputs and skips some, or computes each by itself, whichever is faster.
Replacement SplitStride(Rewriter& rewriter, const Site& site, size_t axis);

// An unpadded average that keeps its type and does not scale, as a sum; empty if no reciprocal is exact.
std::optional<Site> AverageAsSum(const Rewriter& rewriter, const Site& site);

// Moves `factor` neighbours along `axis` of a dense convolution's input into its depth; `factor` divides the stride.
Site FoldIntoDepth(Rewriter& rewriter, const Site& site, size_t axis, int64_t factor);

}  // namespace markeb::passes
