/* What the C tests share. They build with and without a C library. */
#ifndef CHECK_H
#define CHECK_H

#include "vtcm.h"

void *memset(void *to, int byte, size_t size);
int memcmp(const void *left, const void *right, size_t size);

void fail(const char *where);

#define TEXT_OF(line) #line
#define LINE_TEXT(line) TEXT_OF(line)
#define CHECK(condition) ((condition) ? (void)0 : fail(__FILE__ ":" LINE_TEXT(__LINE__) ": " #condition "\n"))
#define OK(call) CHECK((call) == VTCM_OK)
#define FAILS(code, call) CHECK((call) == VTCM_ERROR_##code)

/* AddressSanitizer or Valgrind would stop a mistake before the simulator reports it: see bad_accesses.c. */
#ifndef IS_CHECKED
#define IS_CHECKED 0
#endif

#define POOL_STORAGE VTCM_POOL_STORAGE(8, 16)

/* On Hexagon the runner tells the model of the DMA engine that this section is VTCM. */
#ifdef __hexagon__
#define IN_VTCM __attribute__((aligned(2048), section("scratchpad")))
#else
#define IN_VTCM __attribute__((aligned(2048)))
#endif

/* Has a heap, and in the second round a lock that checks its own use. Set the region or the provider. */
vtcm_pool_config test_config(void);
/* A pool over 64 KiB, in one of two places. */
vtcm_pool *test_pool(int which);
vtcm_buffer test_buffer(vtcm_pool *pool, size_t segments, size_t segment_size, uint32_t scope);
/* Destroys the pool, and checks that the heap has all its blocks back. */
void test_end(vtcm_pool *pool);
void count_up(uint8_t *bytes, size_t size);
/* Returns when `work` has. */
void run_on_other_thread(void *(*work)(void *), void *argument);

void test_provider(void);
void test_buffers(void);
void test_transfers(void);
void test_leases(void);
void test_growth(void);
void test_tensors(void);
void test_runs(void);
void test_owners(void);
void test_misuse(void);
void test_recovery(void);
void test_programs(void);
void test_stack(void);
void test_host(void);

#endif
