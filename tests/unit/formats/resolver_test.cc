#include "formats/tflite/micro/resolver.h"

#include "catch.h"

namespace markeb::tflite {
namespace {

TEST_CASE("resolver methods are spelt as TFLite Micro spells them") {
  CHECK(ResolverMethod("DEPTHWISE_CONV_2D", false) == "AddDepthwiseConv2D");
  CHECK(ResolverMethod("L2_NORMALIZATION", false) == "AddL2Normalization");
  CHECK(ResolverMethod("SELECT_V2", false) == "AddSelectV2");
  CHECK(ResolverMethod("BATCH_MATMUL", false) == "AddBatchMatMul");
  CHECK(ResolverMethod("ethos-u", true) == "AddEthosU");
  CHECK(ResolverMethod("SignalRfft", true) == "AddRfft");
  CHECK(ResolverMethod("TOPK_V2", false).empty());
  CHECK(ResolverMethod("ADD", true).empty());
}

}  // namespace
}  // namespace markeb::tflite
