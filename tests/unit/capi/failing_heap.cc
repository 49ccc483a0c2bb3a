#include "failing_heap.h"

#include <execinfo.h>

#include <array>
#include <cstdlib>
#include <new>
#include <set>
#include <utility>

namespace markeb {
namespace {

struct Heap {
  int64_t made = 0;
  int64_t live = 0;
  int64_t fail_from = 0;  // Allocations [fail_from, fail_until) fail.
  int64_t fail_until = 0;
  int64_t survey_from = -1;
};

thread_local Heap heap;

// The first three calls are this file's own.
using Place = std::array<void*, 9>;
std::set<Place> known_places;
std::vector<int64_t> firsts;

[[gnu::noinline]] void NotePlace() {
  // What this allocates is no part of the survey.
  const Heap before = std::exchange(heap, {});
  Place place = {};
  backtrace(place.data(), place.size());
  if (known_places.insert(place).second) firsts.push_back(before.made - before.survey_from);
  heap = before;
}

[[gnu::noinline]] void* TryAllocate(size_t size) {
  if (heap.survey_from >= 0) NotePlace();
  const int64_t number = heap.made++;
  if (number >= heap.fail_from && number < heap.fail_until) return nullptr;
  void* memory = std::malloc(size == 0 ? 1 : size);
  heap.live += memory != nullptr ? 1 : 0;
  return memory;
}

[[gnu::always_inline]] inline void* Allocate(size_t size) {
  void* memory = TryAllocate(size);
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}

[[gnu::noinline]] void Release(void* memory) {
  heap.live -= memory != nullptr ? 1 : 0;
  std::free(memory);
}

}  // namespace

int64_t MadeAllocations() { return heap.made; }

int64_t LiveAllocations() { return heap.live; }

void FailFrom(int64_t successes, int64_t failures) {
  heap.fail_from = heap.made + successes;
  heap.fail_until = heap.fail_from + failures;
}

void StartSurvey() { heap.survey_from = heap.made; }

std::vector<int64_t> EndSurvey() {
  heap.survey_from = -1;
  return std::exchange(firsts, {});
}

}  // namespace markeb

void* operator new(size_t size) { return markeb::Allocate(size); }
void* operator new[](size_t size) { return markeb::Allocate(size); }
void* operator new(size_t size, const std::nothrow_t&) noexcept { return markeb::TryAllocate(size); }
void* operator new[](size_t size, const std::nothrow_t&) noexcept { return markeb::TryAllocate(size); }
void operator delete(void* memory) noexcept { markeb::Release(memory); }
void operator delete[](void* memory) noexcept { markeb::Release(memory); }
void operator delete(void* memory, size_t) noexcept { markeb::Release(memory); }
void operator delete[](void* memory, size_t) noexcept { markeb::Release(memory); }
