/* The part of a self-test that is the same for every model. It is both C99 and C++. */
#include <stdbool.h>
#include <string.h>

#include "ethosu_driver.h"
#include "interface.h"

enum { kRegions = 8, kArena = 1, kFast = 2, kCacheLine = 32, kHeader = 32, kRepeats = 3 };

/* Runs of bytes at start + i * inner_stride + j * outer_stride. */
struct patch {
  uint32_t region, start, run, inner_count, inner_stride, outer_count, outer_stride;
};

/* A kernel, a chain or a DMA. In the conservative form, each has a wait after it. */
struct step {
  uint32_t end; /* Of its commands, in the ordinary form. */
  uint32_t first_patch, patch_count;
  bool lasts;    /* Its results are still there when the job ends. */
  bool is_chain; /* Its links overlap in either form. */
  int32_t layer;
};

struct stream {
  uint32_t offset, size, header_size, checksum; /* Of the ordinary form, in the model's own array. */
  uint32_t conservative_offset, conservative_size;
  uint32_t first_step, step_count;
};

/* What the CPU writes before a job. */
struct piece {
  uint32_t region, offset, source, size;
};

/* A job of a known inference. */
struct trial {
  uint32_t inference, stream, first_piece, piece_count, first_checksum;
};

struct layer {
  int index;
  const char* name;
};

struct tables {
  const char* title;
  const char* npu;
  int inferences;
  uint64_t estimated_cycles;
  bool has_interpreter, has_cpu_operators;
  uint32_t region_sizes[kRegions];
  uint32_t constants_size, constants_checksum;
  uint32_t stream_count, trial_count;
  const uint8_t* conservative;
  const uint8_t* data;
  const struct patch* patches;
  const struct step* steps;
  const struct stream* streams;
  const struct piece* pieces;
  const struct trial* trials;
  const uint32_t* checksums;
  const struct layer* layers;
};

struct bench {
  struct markeb_selftest* test;
  const struct tables* tables;
  const uint8_t* commands;
  const uint8_t* constants;
  uint8_t* regions[kRegions];
  bool flushes;
  bool was_refused; /* The driver failed the last job. */
};

/* The last two are made in the work memory. They are conservative, but for the steps up to a given one: those are
 * ordinary in a mixed stream, and are all there is in a prefix. */
enum form { kOrdinary, kConservative, kMixed, kPrefix };

#define SAY(bench, ...) ((bench)->test->print != NULL ? (void)(bench)->test->print(__VA_ARGS__) : (void)0)

static uint32_t add_to_checksum(uint32_t sum, const uint8_t* bytes, uint32_t size) {
  for (uint32_t i = 0; i < size; ++i) sum = (sum ^ bytes[i]) * 0x01000193U;
  return sum;
}

static uint32_t checksum_of(const uint8_t* bytes, uint32_t size) { return add_to_checksum(0x811C9DC5U, bytes, size); }

static bool step_is_right(const struct bench* bench, const struct trial* trial, uint32_t number) {
  const struct tables* tables = bench->tables;
  const struct step* step = &tables->steps[tables->streams[trial->stream].first_step + number];
  uint32_t sum = checksum_of(NULL, 0);
  for (uint32_t p = 0; p < step->patch_count; ++p) {
    const struct patch* patch = &tables->patches[step->first_patch + p];
    for (size_t j = 0; j < patch->outer_count; ++j) {
      const uint8_t* row = bench->regions[patch->region] + patch->start + j * patch->outer_stride;
      for (size_t i = 0; i < patch->inner_count; ++i)
        sum = add_to_checksum(sum, row + i * patch->inner_stride, patch->run);
    }
  }
  return step->patch_count == 0 || sum == tables->checksums[trial->first_checksum + number];
}

static uint8_t* append_bytes(uint8_t* end, const void* bytes, size_t size) {
  memcpy(end, bytes, size);
  return end + size;
}

/* Returns its size. */
static uint32_t cut_stream(const struct bench* bench, const struct stream* stream, enum form form, uint32_t number) {
  static const uint32_t kStop = 0xFFFF0000U;
  static const uint32_t kDrain[] = {0x012, 0x011, 0x12F}; /* KERNEL_WAIT, DMA_WAIT and BLOCKDEP, all 0. */
  const uint8_t* conservative = bench->tables->conservative + stream->conservative_offset;
  const uint32_t ordinary_end = bench->tables->steps[stream->first_step + number].end;
  const uint32_t conservative_end = kHeader + ordinary_end + 4 * (number + 1);
  uint8_t* const start = (uint8_t*)bench->test->work;
  uint8_t* end = append_bytes(start, conservative, form == kPrefix ? conservative_end : (uint32_t)kHeader);
  if (form == kPrefix) {
    end = append_bytes(end, &kStop, sizeof kStop);
  } else {
    end = append_bytes(end, bench->commands + stream->offset + stream->header_size, ordinary_end);
    end = append_bytes(end, kDrain, sizeof kDrain);
    end = append_bytes(end, conservative + conservative_end, stream->conservative_size - conservative_end);
  }
  /* The header ends with the count of words, whose high byte comes first. */
  const uint32_t size = (uint32_t)(end - start);
  const uint32_t words = (size - kHeader) / 4;
  start[kHeader - 3] = (uint8_t)(words >> 16);
  start[kHeader - 2] = (uint8_t)words;
  start[kHeader - 1] = (uint8_t)(words >> 8);
  return size;
}

static void hand_over(const struct bench* bench, void* memory, size_t size) {
  if (bench->test->before_job != NULL && size > 0) bench->test->before_job(memory, size);
}

static void hand_over_regions(const struct bench* bench) {
  for (int r = kArena; r < kRegions; ++r) hand_over(bench, bench->regions[r], bench->tables->region_sizes[r]);
}

static void flush_if(const struct bench* bench, bool is_wanted) {
  if (is_wanted && bench->test->flush_caches != NULL) bench->test->flush_caches();
}

static bool call_driver(struct bench* bench, const uint8_t* commands, uint32_t size) {
  uint64_t bases[kRegions];
  size_t sizes[kRegions];
  /* Older drivers read three bases, and take a null one for all of memory. */
  int count = kFast + 1;
  for (int r = 0; r < kRegions; ++r) {
    const bool is_used = bench->tables->region_sizes[r] > 0;
    bases[r] = (uintptr_t)(r == 0 ? bench->constants : bench->regions[is_used ? r : (int)kArena]);
    sizes[r] = is_used ? bench->tables->region_sizes[r] : (uint32_t)kCacheLine;
    if (is_used && r >= count) count = r + 1;
  }
  hand_over_regions(bench);
  flush_if(bench, bench->flushes);
  const int status = ethosu_invoke_v3(bench->test->driver, commands, (int)size, bases, sizes, count, NULL);
  flush_if(bench, bench->flushes);
  /* A driver with fast memory has put that in region 2's place. */
  bench->regions[kFast] = (uint8_t*)(uintptr_t)bases[kFast];
  bench->was_refused = status != 0;
  return status == 0;
}

static bool starts_inference(const struct tables* tables, uint32_t index) {
  return index == 0 || tables->trials[index - 1].inference != tables->trials[index].inference;
}

/* Here and below, `number` is the step for the forms that take one. It reads every result, right or not. */
static bool results_are_right(const struct bench* bench, const struct trial* trial, enum form form, uint32_t number) {
  const struct stream* stream = &bench->tables->streams[trial->stream];
  bool are_right = true;
  for (uint32_t s = 0; s < stream->step_count; ++s) {
    if (form == kPrefix ? s == number : bench->tables->steps[stream->first_step + s].lasts)
      are_right &= step_is_right(bench, trial, s);
  }
  return are_right;
}

static bool trial_passes(struct bench* bench, uint32_t index, enum form form, uint32_t number) {
  const struct tables* tables = bench->tables;
  const struct trial* trial = &tables->trials[index];
  const struct stream* stream = &tables->streams[trial->stream];
  const uint8_t* commands = bench->commands + stream->offset;
  uint32_t size = stream->size;
  if (form == kConservative) {
    commands = tables->conservative + stream->conservative_offset;
    size = stream->conservative_size;
  } else if (form != kOrdinary) {
    commands = (const uint8_t*)bench->test->work;
    size = cut_stream(bench, stream, form, number);
    hand_over(bench, bench->test->work, (size + kCacheLine - 1) / kCacheLine * (size_t)kCacheLine);
  }
  /* What an earlier run left could hide an operation that reads too early, or writes nothing. */
  for (int r = kArena; r < kRegions && starts_inference(tables, index); ++r) {
    if (tables->region_sizes[r] > 0) memset(bench->regions[r], 0xA5, tables->region_sizes[r]);
  }
  flush_if(bench, true);
  /* In firmware the last results are still cached, and stay so unless they are invalidated. */
  volatile bool read_into_cache = results_are_right(bench, trial, form, number);
  (void)read_into_cache;
  for (uint32_t p = 0; p < trial->piece_count; ++p) {
    const struct piece* piece = &tables->pieces[trial->first_piece + p];
    memcpy(bench->regions[piece->region] + piece->offset, tables->data + piece->source, piece->size);
  }
  return call_driver(bench, commands, size) && results_are_right(bench, trial, form, number);
}

/* The count of trials if none does. */
static uint32_t first_failing_trial(struct bench* bench, enum form form, int rounds) {
  const uint32_t count = bench->tables->trial_count;
  for (int round = 0; round < rounds; ++round) {
    for (uint32_t index = 0; index < count; ++index) {
      if (!trial_passes(bench, index, form, 0)) return index;
    }
  }
  return count;
}

/* After the earlier jobs of its inference. */
static bool cut_trial_passes(struct bench* bench, uint32_t index, enum form form, uint32_t number) {
  uint32_t earlier = index;
  while (!starts_inference(bench->tables, earlier)) --earlier;
  for (; earlier < index; ++earlier) (void)trial_passes(bench, earlier, kConservative, 0);
  return trial_passes(bench, index, form, number);
}

static const struct stream* stream_of(const struct bench* bench, uint32_t index) {
  return &bench->tables->streams[bench->tables->trials[index].stream];
}

static void name_step(const struct bench* bench, uint32_t index, uint32_t number, const char* what) {
  const struct stream* stream = stream_of(bench, index);
  const int32_t layer = bench->tables->steps[stream->first_step + number].layer;
  SAY(bench, "  operation %lu of %lu in its job is the first %s\n", (unsigned long)number + 1,
      (unsigned long)stream->step_count, what);
  if (layer < 0) return;
  bench->test->layer = bench->tables->layers[layer].index;
  bench->test->layer_name = bench->tables->layers[layer].name;
  SAY(bench, "  that is in layer %d, %s\n", bench->test->layer, bench->test->layer_name);
}

static bool can_cut_streams(struct bench* bench, uint32_t index) {
  if (bench->test->work != NULL && (cut_trial_passes(bench, index, kPrefix, 0) || !bench->was_refused)) return true;
  SAY(bench, "  to learn the layer, give the test work memory that the NPU can read; it reads no TCM\n");
  return false;
}

/* In order, since a wrong result need not spoil the next step's. Returns NULL if it finds none. */
static const struct step* find_wrong_step(struct bench* bench, uint32_t index) {
  const struct stream* stream = stream_of(bench, index);
  if (!can_cut_streams(bench, index)) return NULL;
  for (uint32_t s = 0; s < stream->step_count; ++s) {
    const struct step* step = &bench->tables->steps[stream->first_step + s];
    if (step->patch_count == 0 || cut_trial_passes(bench, index, kPrefix, s)) continue;
    name_step(bench, index, s, bench->was_refused ? "at which the NPU faults" : "with a wrong result");
    return step;
  }
  return NULL;
}

static void find_early_step(struct bench* bench, uint32_t index) {
  uint32_t right = 0;
  uint32_t wrong = stream_of(bench, index)->step_count - 1;
  if (!can_cut_streams(bench, index) || cut_trial_passes(bench, index, kMixed, wrong)) return;
  while (wrong - right > 1) {
    const uint32_t middle = right + (wrong - right) / 2;
    bool passes = true;
    for (int round = 0; round < kRepeats && passes; ++round) passes = cut_trial_passes(bench, index, kMixed, middle);
    *(passes ? &right : &wrong) = middle;
  }
  name_step(bench, index, wrong, "that goes wrong when it overlaps the one before");
}

static int conclude(const struct bench* bench, int cause, const char* advice) {
  static const char* const kCauses[] = {"", "set-up", "caches", "ordering"};
  SAY(bench, "%s: FAILED. The likely cause is %s: %s.\n", bench->tables->title, kCauses[cause], advice);
  return cause;
}

static bool arrays_are_whole(const struct bench* bench) {
  const struct tables* tables = bench->tables;
  for (uint32_t s = 0; s < tables->stream_count; ++s) {
    const struct stream* stream = &tables->streams[s];
    if (checksum_of(bench->commands + stream->offset, stream->size) != stream->checksum) return false;
  }
  return checksum_of(bench->constants, tables->constants_size) == tables->constants_checksum;
}

static int conclude_on_damage(const struct bench* bench) {
  return conclude(bench, MARKEB_SELFTEST_SETUP,
                  "the model's commands or weights are not what markeb wrote. Check that their section is loaded, "
                  "that nothing overwrites it, and that this test is from the same compile");
}

static int conclude_on_right_jobs(const struct bench* bench) {
  if (!bench->tables->has_interpreter) {
    return conclude(bench, MARKEB_SELFTEST_ORDERING,
                    "the fault did not repeat. If no other code writes this memory, compile with --conservative");
  }
  SAY(bench, "  the NPU is right when the test calls the driver itself\n");
  if (bench->tables->has_cpu_operators && bench->test->flush_caches != NULL) {
    return conclude(bench, MARKEB_SELFTEST_CACHES,
                    "have ethosu_flush_dcache clean the arena between a CPU operator and the NPU. If it does, check "
                    "how the CPU's kernels round");
  }
  return conclude(bench, MARKEB_SELFTEST_SETUP,
                  "check that the interpreter had not run before, its version, and how its CPU kernels round");
}

/* An interpreter's further regions are in the work memory. */
static bool can_replay(const struct bench* bench) {
  for (int r = kArena; r < kRegions; ++r) {
    if (bench->tables->region_sizes[r] > 0 && bench->regions[r] == NULL) return false;
  }
  return true;
}

/* Runs the jobs again without the model's own code, and makes one thing safer at a time. */
static int diagnose(struct bench* bench) {
  const uint32_t none = bench->tables->trial_count;
  if (!arrays_are_whole(bench)) return conclude_on_damage(bench);
  if (!can_replay(bench)) return conclude(bench, MARKEB_SELFTEST_SETUP, "give the test its work memory to try others");
  const uint32_t as_given = first_failing_trial(bench, kOrdinary, kRepeats);
  if (as_given == none) return conclude_on_right_jobs(bench);

  bench->flushes = bench->test->flush_caches != NULL;
  const uint32_t flushed = bench->flushes ? first_failing_trial(bench, kOrdinary, kRepeats) : as_given;
  if (flushed == none) {
    SAY(bench, "  it is right when the whole cache is flushed before and after each job\n");
    bench->flushes = false;
    (void)find_wrong_step(bench, as_given);
    return conclude(bench, MARKEB_SELFTEST_CACHES,
                    "clean the arena before each job, and have ethosu_invalidate_dcache invalidate it afterwards");
  }

  const uint32_t conservative = first_failing_trial(bench, kConservative, kRepeats);
  if (conservative == none) {
    SAY(bench, "  it is right when no two operations overlap\n");
    find_early_step(bench, flushed);
    return conclude(bench, MARKEB_SELFTEST_ORDERING, "compile with --conservative, and please report this output");
  }
  if (bench->was_refused) {
    return conclude(bench, MARKEB_SELFTEST_SETUP,
                    "the driver fails the test's own commands. Link its arrays where the model's are, so that the NPU "
                    "can read them");
  }
  SAY(bench, "  it is also wrong with a wait after each operation\n");
  const struct step* wrong = find_wrong_step(bench, conservative);
  if (wrong != NULL && wrong->is_chain) {
    SAY(bench, "  that operation is a chain, whose links overlap\n");
    return conclude(bench, MARKEB_SELFTEST_ORDERING, "compile with --conservative, and please report this output");
  }
  if (!bench->flushes) SAY(bench, "  without flush_caches, a data cache cannot be ruled out\n");
  return conclude(bench, MARKEB_SELFTEST_SETUP,
                  "check that the NPU sees the same bytes as the CPU, and that each region is whole and apart from all "
                  "else. If so, the chip differs from markeb's simulator: please report this output");
}

/* ---- For the model's own part ---- */

static bool is_usable(const struct bench* bench, const char* field, const void* memory, bool is_needed) {
  const bool is_right = memory != NULL ? (uintptr_t)memory % kCacheLine == 0 : !is_needed;
  if (!is_right) SAY(bench, "  the test's '%s' is null, or is not at a multiple of %d\n", field, (int)kCacheLine);
  return is_right;
}

/* Returns MARKEB_SELFTEST_PASSED if the test can go on. */
static int begin_test(struct bench* bench, struct markeb_selftest* test, const struct tables* tables) {
  const bool is_bare = !tables->has_interpreter;
  memset(bench, 0, sizeof *bench);
  bench->test = test;
  bench->tables = tables;
  test->inferences = 0;
  test->estimated_cycles = tables->estimated_cycles;
  test->layer = -1;
  test->layer_name = "";
  if (!is_usable(bench, "arena", test->arena, true) || !is_usable(bench, "work", test->work, false) ||
      !is_usable(bench, "fast", test->fast, is_bare && tables->region_sizes[kFast] > 0) ||
      !is_usable(bench, "inputs", test->inputs, is_bare && tables->region_sizes[kFast + 1] > 0) ||
      !is_usable(bench, "outputs", test->outputs, is_bare && tables->region_sizes[kFast + 2] > 0)) {
    return conclude(bench, MARKEB_SELFTEST_SETUP, "give it that memory");
  }
  if (test->driver == NULL)
    return conclude(bench, MARKEB_SELFTEST_SETUP, "give the test a driver that ethosu_init has accepted");
  SAY(bench, "%s: running. If this hangs, the NPU's interrupt does not reach the driver.\n", tables->title);
  return MARKEB_SELFTEST_PASSED;
}

static int conclude_on_refusal(const struct bench* bench, int status) {
  SAY(bench, "  an inference returned %d. The model is for an %s\n", status, bench->tables->npu);
  return conclude(bench, MARKEB_SELFTEST_SETUP,
                  "check the NPU's type, the fast memory's size, and that the NPU can reach the model and its memory; "
                  "it reaches no TCM. The driver's log tells more");
}

/* A CPU's floats may differ in their last places. */
static bool is_close(const uint8_t* found, const uint8_t* known) {
  float value;
  float answer;
  memcpy(&value, found, sizeof value);
  memcpy(&answer, known, sizeof answer);
  const float allowed = 1e-5F * (1 + (answer < 0 ? -answer : answer));
  return value - answer <= allowed && answer - value <= allowed;
}

/* `known` has the answer's place in the data, and its size. */
static bool is_answer(const struct bench* bench, int inference, int output, const void* result, const uint32_t known[2],
                      bool is_float) {
  const uint8_t* found = (const uint8_t*)result;
  const uint8_t* answer = bench->tables->data + known[0];
  unsigned long wrong = 0;
  for (uint32_t i = 0; i < known[1]; ++i)
    wrong += found[i] != answer[i] && !(is_float && is_close(found + (i & ~3U), answer + (i & ~3U)));
  if (wrong > 0) {
    SAY(bench, "  inference %d, output %d: %lu of %lu bytes are wrong\n", inference + 1, output, wrong,
        (unsigned long)known[1]);
  }
  return wrong == 0;
}

/* An answer can hide a fault, so the jobs run once more, and all that they leave in memory is checked. */
static int conclude_on_right_answers(struct bench* bench) {
  bench->test->inferences = bench->tables->inferences;
  if (can_replay(bench)) {
    if (first_failing_trial(bench, kOrdinary, 1) != bench->tables->trial_count) {
      SAY(bench, "  the answers are right, but an inner result is not\n");
      return diagnose(bench);
    }
    bench->test->inferences *= 2;
  }
  SAY(bench, "%s: passed, %d inferences.\n", bench->tables->title, bench->test->inferences);
  return MARKEB_SELFTEST_PASSED;
}
