// Random graphs of primitive operators, with maps tall enough to cascade.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "ir_tools/random.h"
#include "support/geometry.h"
#include "support/math.h"

namespace markeb::schedule {

class GraphText {
 public:
  GraphText(uint32_t seed, bool upscaling) : random_(seed), upscaling_(upscaling) {
    Define("input", {Between(1, 40), Between(1, 12), Depth()});
    for (int64_t count = Between(1, 12); count > 0; --count) AddOperator();
    text_ += "output " + maps_.back().name;
    if (const Map& other = maps_[Between(0, std::ssize(maps_) - 1)]; &other != &maps_.back() && Between(0, 3) == 0)
      text_ += " " + other.name;
  }

  const std::string& text() const { return text_; }
  int64_t Between(int64_t low, int64_t high) { return random_.Between(low, high); }

 private:
  struct Map {
    std::string name;
    Hwc shape;
  };

  int64_t Depth() { return Between(0, 1) == 0 ? 16 * Between(1, 3) : Between(1, 36); }
  Map Recent() { return maps_[std::max<int64_t>(0, std::ssize(maps_) - (Between(0, 3) == 0 ? Between(1, 4) : 1))]; }

  Map Define(const std::string& body, const Hwc& shape) {
    maps_.push_back({absl::StrFormat("%%v%d", maps_.size()), shape});
    absl::StrAppendFormat(&text_, "%s = %s : i8[1,%d,%d,%d]\n", maps_.back().name, body, shape.h, shape.w, shape.c);
    return maps_.back();
  }

  Map Windowed(const Map& x, bool same_size, int64_t depth, int64_t first_kind = 0) {
    const int64_t kind = depth == x.shape.c ? Between(first_kind, 2) : 0;
    const int64_t ky = Between(1, 5);
    const int64_t kx = Between(1, 3);
    const bool upscaled =
        upscaling_ && !same_size && kind == 0 && x.shape.h < 24 && x.shape.w < 8 && ky > 1 && Between(0, 4) == 0;
    const int64_t stride = same_size || upscaled ? 1 : Between(1, 3);
    const int64_t dilation = kind == 2 || upscaled ? 1 : Between(1, 2);
    const int64_t reach = (ky - 1) * dilation;
    const int64_t top = Between(0, reach);
    const int64_t factor = upscaled ? 2 : 1;
    const char* names[] = {"conv2d", "depthwise", "max_pool"};
    return Define(
        absl::StrFormat("%s %s %s kernel=%dx%d stride=%dx%d dilation=%dx1 pad=[%d,%d,%d,%d] %s", names[kind], x.name,
                        kind == 2 ? "" : absl::StrFormat("weights=random(%d)", Between(1, 3)), ky, kx, stride, stride,
                        dilation, top, kx / 2, reach - top, (kx - 1) / 2, upscaled ? "upscale=zeros" : ""),
        {CeilDiv(factor * x.shape.h, stride), CeilDiv(factor * x.shape.w, stride), depth});
  }

  void AddBinary(const Map& x) {
    const auto or_one = [&](int64_t size) { return Between(0, 1) == 0 ? size : 1; };
    Map other = Between(0, 1) == 0 ? Windowed(x, true, x.shape.c) : x;
    const Hwc small{or_one(x.shape.h), or_one(x.shape.w), or_one(x.shape.c)};
    if (Between(0, 2) == 0) {
      other = Define("slice " + other.name + " begin=[0,0,0,0]", small);
    } else if (Between(0, 3) == 0) {
      other = Define("constant values=random(9)", small);
      maps_.back() = x;
    }
    const std::string operands = Between(0, 1) == 0 ? x.name + " " + other.name : other.name + " " + x.name;
    Define(Between(0, 1) == 0 ? "sub " + operands + " scale=[1,1]" : "mul " + operands + " scale=[1,6]", x.shape);
  }

  // No window reads its shallow skip connection.
  void AddBottleneck(const Map& x) {
    const Map skip = Define("conv2d " + x.name + " weights=random(5)", {x.shape.h, x.shape.w, Between(1, 12)});
    const Map wide = Define("conv2d " + skip.name + " weights=random(6)", {x.shape.h, x.shape.w, 32});
    const Map narrow = Windowed(wide, true, skip.shape.c);
    Define("sub " + skip.name + " " + narrow.name + " scale=[1,1]", skip.shape);
  }

  void AddSlice(const Map& x) {
    const Hwc begin{Between(0, x.shape.h / 3), Between(0, x.shape.w / 3),
                    Between(0, 1) * (x.shape.c > 16 ? 16 : x.shape.c / 2)};
    const Hwc step{Between(1, 2), Between(0, 3) == 0 ? 2 : 1, Between(0, 7) == 0 ? 2 : 1};
    Define(absl::StrFormat("slice %s begin=[0,%d,%d,%d] step=[1,%d,%d,%d]", x.name, begin.h, begin.w, begin.c, step.h,
                           step.w, step.c),
           {std::max<int64_t>(1, CeilDiv(x.shape.h - begin.h, step.h) - Between(0, 2)),
            CeilDiv(x.shape.w - begin.w, step.w), CeilDiv(x.shape.c - begin.c, step.c)});
  }

  void AddConcat(const Map& x) {
    const int64_t axis = x.shape.h > 40 || x.shape.w > 12 ? 3 : Between(0, 4);
    const Map other = Windowed(x, true, axis >= 3 ? Depth() : x.shape.c);
    const std::string pieces = "concat " + x.name + " " + other.name;
    if (axis == 0) {
      Define(pieces + " begin=[0,0,0,0,0,1,0,0] step=[1,2,1,1,1,2,1,1]", {2 * x.shape.h, x.shape.w, x.shape.c});
    } else if (axis < 3) {
      Define(absl::StrFormat("%s axis=%d", pieces, axis), {x.shape.h * (3 - axis), x.shape.w * axis, x.shape.c});
    } else {
      Define(pieces + " axis=3", {x.shape.h, x.shape.w, x.shape.c + other.shape.c});
    }
  }

  // A convolution, and then windows that keep its channels apart, the last of which may cover all of the map.
  void AddBundle(const Map& x) {
    Map wide = Windowed(x, true, Between(1, 80));
    for (int64_t count = Between(1, 2); count > 0; --count) wide = Windowed(wide, Between(0, 1) == 0, wide.shape.c, 1);
    if (Between(0, 4) == 0)
      Define(absl::StrFormat("max_pool %s kernel=%dx%d", wide.name, wide.shape.h, wide.shape.w), {1, 1, wide.shape.c});
  }

  void AddOperator() {
    const Map x = Recent();
    const auto [h, w, c] = x.shape;
    const int64_t kind = Between(0, 22);
    if (kind > 19) {
      AddBundle(x);
    } else if (kind == 0) {
      AddBottleneck(x);
    } else if (kind < 8) {
      Windowed(x, Between(0, 2) > 0, Between(0, 1) == 0 ? c : Depth());
    } else if (kind < 11) {
      AddBinary(x);
    } else if (kind < 13) {
      AddSlice(x);
    } else if (kind < 15) {
      AddConcat(x);
    } else if (kind == 15) {
      Define("reshape " + x.name, w % 2 == 0 ? Hwc{2 * h, w / 2, c} : Hwc{h, c, w});
    } else if (kind == 16) {
      const bool plane = Between(0, 1) == 0;
      Define("transpose " + x.name + (plane ? " permutation=[0,2,1,3]" : " permutation=[0,3,1,2]"),
             plane ? Hwc{w, h, c} : Hwc{c, h, w});
    } else if (kind == 17) {
      Define(absl::StrFormat("reverse %s axis=%d", x.name, Between(1, 3)), x.shape);
    } else {
      Define(kind == 18 ? "opaque " + x.name : "convert " + x.name + " lookup=int8 table=random(4)", x.shape);
    }
  }

  ir::Random random_;
  bool upscaling_;
  std::string text_;
  std::vector<Map> maps_;
};

}  // namespace markeb::schedule
