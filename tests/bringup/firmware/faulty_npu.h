/* An NPU with a fault, between the firmware and its driver. Link with --wrap=ethosu_invoke_v3. */
#ifndef FAULTY_NPU_H_
#define FAULTY_NPU_H_

#ifdef __cplusplus
extern "C" {
#endif

/* The faults are:
 *   "none";
 *   "dead": it skips that kernel of each job, counted from 0;
 *   "race": the same, unless a wait follows the operation before it at once;
 *   "chain": an operation that follows another with no wait between them has the wrong zero point;
 *   "once": it skips that job;
 *   "cache": it sees the arena as it was at the last flush. */
void give_npu_fault(const char* kind, int number);
void flush_caches(void);
/* For "cache". */
void set_cached_arena(void* arena, unsigned size);

#ifdef __cplusplus
}
#endif

#endif
