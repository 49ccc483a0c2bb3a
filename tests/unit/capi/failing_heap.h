// The test program's operator new, which can be told to fail. Only the calling thread is counted or failed.
#pragma once

#include <cstdint>
#include <vector>

namespace markeb {

int64_t MadeAllocations();
int64_t LiveAllocations();

// After `successes` more allocations, the next `failures` fail.
void FailFrom(int64_t successes, int64_t failures);

// The allocations between these two calls, counted from 0, that were the first in this process to be made from their
// place: the innermost few calls on the stack.
void StartSurvey();
std::vector<int64_t> EndSurvey();

}  // namespace markeb
