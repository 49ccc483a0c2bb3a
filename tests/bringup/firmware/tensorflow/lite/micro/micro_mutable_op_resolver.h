// What generated C++ needs of TFLite Micro's resolver. The test defines RESOLVER_METHODS.
#pragma once

enum TfLiteStatus { kTfLiteOk, kTfLiteError };

namespace tflite {

template <int kCount>
struct MicroMutableOpResolver {
  RESOLVER_METHODS
};

}  // namespace tflite
