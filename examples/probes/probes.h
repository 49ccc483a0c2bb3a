/* A probe for each thing that markeb relies on with the least evidence. See docs/bring-up.md. */
#ifndef PROBES_H_
#define PROBES_H_

#include "probe_list.h"

#ifdef __cplusplus
extern "C" {
#endif

#define PROBE_ARENA(name, NAME, row) uint8_t name[NAME##_ARENA_BYTES];
#define PROBE_WORK(name, NAME, row) uint8_t name[NAME##_SELFTEST_WORK_BYTES];
union probe_arenas {
  FOR_EACH_PROBE(PROBE_ARENA)
};
union probe_works {
  FOR_EACH_PROBE(PROBE_WORK)
};

/* The most that any probe needs. */
#define PROBES_ARENA_BYTES sizeof(union probe_arenas)
#define PROBES_WORK_BYTES sizeof(union probe_works)

/* `board` is filled in as for any self-test, and must have `print`. Returns the number of probes that failed. */
int run_probes(const struct markeb_selftest* board);

#ifdef __cplusplus
}
#endif

#endif
