// The five patterns of docs/scheduling.md: for each, the structure that it must have and the result.
#include "catch.h"
#include "schedule/built.h"

namespace markeb::schedule {
namespace {

TEST_CASE("a concatenation is written in place by its producers") {
  const Built built = Build(R"(
    %x = input : i8[1,8,8,8]
    %a = conv2d %x weights=random(1) kernel=3x3 pad=[1,1,1,1] : i8[1,8,8,5]
    %b = conv2d %a weights=random(2) : i8[1,8,8,16]
    %c = concat %a %b axis=3 : i8[1,8,8,21]
    %d = max_pool %x kernel=3x3 pad=[1,1,1,1] : i8[1,8,8,8]
    %e = concat %d %c axis=3 : i8[1,8,8,29]
    output %e)");
  CHECK(built.CountCopies() == 0);
  CheckExact(built);
}

TEST_CASE("all the writers of a concatenation are in one stream, whatever runs between its pieces") {
  const System system = GENERATE(System{}, System{"ethos-u65-256", "Dedicated_Sram"});
  const Built built = Build(R"(
    %x = input : i8[1,8,8,8]
    %early = conv2d %x weights=random(1) : i8[1,8,8,16]
    %a = conv2d %x weights=random(2) : i8[1,8,8,4]
    %cpu = opaque %a : i8[1,8,8,4]
    %late = conv2d %cpu weights=random(3) : i8[1,8,8,16]
    %c = concat %early %cpu %late axis=3 : i8[1,8,8,36]
    %y = conv2d %c weights=random(4) : i8[1,8,8,8]
    output %y)",
                            {}, system);
  const packing::PackedGraph& packed = *built.plan.graph;
  REQUIRE(packed.segments.size() == 3);
  const packing::StorageId joined = packed.kernels.back().inputs[0].view.storage;
  for (int64_t index = 0; index < packed.segments[2].kernels.begin; ++index)
    CHECK(packed.kernels[index].output().storage != joined);
  CHECK(built.executable.stages[0].outputs.size() == 2);
  CHECK(built.CountCopies() == 2);
  CheckExact(built);
}

TEST_CASE("a reshape leaves its producer's shape alone and emits no command") {
  const Built built = Build(R"(
    %x = input : i8[1,6,6,32]
    %mean = sum_pool %x kernel=6x1 scale=[1431655765,33] : i8[1,1,6,32]
    %r = reshape %mean : i8[1,4,4,12]
    %y = conv2d %r weights=random(1) kernel=3x3 pad=[1,1,1,1] : i8[1,4,4,8]
    %flat = reshape %y : i8[1,128]
    %other = reshape %mean : i8[192]
    output %flat %other)");
  const std::vector<sim::Kernel> operations = built.Operations();
  REQUIRE(operations.size() == 2);
  CHECK(operations[0].shape == Hwc{1, 6, 32});
  CHECK(operations[1].ifm.shape == Hwc{4, 4, 12});
  CHECK(operations[1].ifm.tiles[0].base == operations[0].ofm.tiles[0].base);
  CheckExact(built);
}

TEST_CASE("a reshape copies only what strides cannot express") {
  const Built built = Build(R"(
    %x = input : i8[1,6,6,8]
    %s = slice %x begin=[0,1,1,0] : i8[1,4,4,8]
    %r = reshape %s : i8[1,2,8,8]
    %y = max_pool %r kernel=2x2 : i8[1,1,7,8]
    %cpu = opaque %y : i8[1,1,7,8]
    %flat = reshape %cpu : i8[56]
    output %flat)");
  CHECK(built.CountCopies() == 1);
  CHECK(built.Operations().size() == 2);
  CheckExact(built);
}

TEST_CASE("a binary operation cascades with its first operand constant, scalar or broadcast") {
  const auto [first, reversed] = GENERATE(table<std::string, bool>({
      {"constant values=37 : i8[1,1,1,1]", true},
      {"constant values=random(5) : i8[1,1,1,32]", true},
      {"constant values=random(5) : i8[1,32,1,1]", true},
      {"input : i8[1,1,24,32]", true},
      {"constant values=random(5) : i8[1,32,24,32]", false},
  }));
  CAPTURE(first);
  const Built built = BuildFor(kSize, "%k = " + first + R"(
    %x = input : i8[1,32,24,4]
    %a = conv2d %x weights=random(1) kernel=3x3 pad=[1,1,1,1] : i8[1,32,24,32]
    %d = sub %k %a zero_points=[3,-5] left_shifts=20 lhs_scale=[1500000000,33] rhs_scale=[1073741824,31] scale=[1300000000,50] rounding=double : i8[1,32,24,32]
    %y = conv2d %d weights=random(2) kernel=3x3 pad=[1,1,1,1] : i8[1,32,24,4]
    output %y)");
  CHECK(built.BufferOf("a").ring);
  CHECK(built.BufferOf("d").ring);
  int stripes = 0;
  for (const sim::Kernel& operation : built.Operations()) {
    if (operation.function != Function::kSub) continue;
    ++stripes;
    CHECK(operation.swap_operands == reversed);
    CHECK(operation.ifm.zero_point == (reversed ? -5 : 3));
  }
  CHECK(stripes > 1);
  CheckExact(built);
}

TEST_CASE("an elementwise output takes the memory of an input that dies with it") {
  const Built built = Build(R"(
    %x = input : i8[1,8,8,12]
    %k = constant values=random(1) : i8[1,1,1,12]
    %a = add %x %k : i8[1,8,8,12]
    %y = mul %k %a scale=[1,7] : i8[1,8,8,12]
    output %y)");
  CHECK(built.BufferOf("y").at.offset == built.BufferOf("x").at.offset);
  CHECK(built.ArenaBytes() == 8 * 8 * 12);
  CheckExact(built);
}

TEST_CASE("an elementwise output leaves alone an input that is still needed, or that it would outrun") {
  const std::string rest = GENERATE(
      as<std::string>{}, "%a = add %x %x : i8[1,4,4,16]\n%y = sub %a %x : i8[1,4,4,16]\noutput %y",
      "%a = add %x %x : i8[1,4,4,16]\noutput %a %x",
      "%a = add %x %x : i8[1,4,4,16]\n%y = opaque %x : i8[1,4,4,16]\noutput %a %y",
      "%v = reshape %x : i8[256]\n%a = add %v %v : i8[256]\noutput %a %x", "%a = add %x %x : i16[1,4,4,16]\noutput %a",
      "%t = transpose %x permutation=[0,2,1,3] : i8[1,4,4,16]\n%a = add %x %t : i8[1,4,4,16]\noutput %a",
      "%row = slice %x begin=[0,0,0,0] : i8[1,1,4,16]\n%a = add %x %row : i8[1,4,4,16]\noutput %a");
  CAPTURE(rest);
  const Built built = Build("%x = input : i8[1,4,4,16]\n" + rest, {.overlap = false});
  CHECK(built.BufferOf("a").at.offset != built.BufferOf("x").at.offset);
  CheckExact(built);
}

TEST_CASE("a convolution pads at the edges of its slice, and reads only its own channels, in every stripe") {
  const char* npu = GENERATE("ethos-u55-128", "ethos-u65-512", "ethos-u85-256");
  const int rows = GENERATE(1, 3, 8);
  CAPTURE(npu, rows);
  const Built built = Build(R"(
    %x = input : i8[1,16,16,12]
    %s = slice %x begin=[0,4,4,3] : i8[1,8,8,5]
    %y = conv2d %s weights=random(1) kernel=3x3 pad=[1,1,1,1] input_zero_point=9 : i8[1,8,8,8]
    output %y)",
                            {.overlap = false, .force_stripe_rows = rows}, {npu});
  const std::vector<sim::Kernel> stripes = built.Operations();
  REQUIRE(stripes.size() == static_cast<size_t>(CeilDiv(8, rows)));
  CHECK(stripes[0].ifm.tiles[0].base == built.BufferOf("x").at.offset + (4 * 16 + 4) * 12 + 3);
  for (size_t i = 0; i < stripes.size(); ++i) {
    CHECK(stripes[i].window.y.pad_before == (i == 0 ? 1 : 0));
    CHECK(stripes[i].window.y.pad_after == (i + 1 == stripes.size() ? 1 : 0));
    CHECK(stripes[i].window.x.pad_before == 1);
    CHECK(stripes[i].window.x.pad_after == 1);
    CHECK(stripes[i].ifm.shape.c == 5);
  }
  CheckExact(built);
}

}  // namespace
}  // namespace markeb::schedule
