// A number that no register holds is a map of one element among the constants, and each operation that reads one waits
// for the flash. Where several such operations follow each other, as in a softmax, one copy fetches all their numbers.
#pragma once

#include "packing/kernel_list.h"

namespace markeb::packing {

// `list` is the one that made `packed`.
void FetchScalarsTogether(KernelList& list, PackedGraph& packed);

}  // namespace markeb::packing
