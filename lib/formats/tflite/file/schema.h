// The code that flatc makes of schema.fbs.
#pragma once

#include <climits>

// An operator has this name, and so has a macro in musl's and Apple's C libraries.
#undef ARG_MAX

#include "tflite/schema_generated.h"
