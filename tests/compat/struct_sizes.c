/* Gives each struct that begins with its size to today's library, as the release declared it. Its
 * padding holds rubbish, and the page after it cannot be touched. */
#include <hcomm/ccu.h>
#include <hcomm/ccu_record.h>
#include <hcomm/hcomm.h>
#include <hcomm/kernel/abi.h>
#include <hcomm/moe.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define RUBBISH 0xa5

#define REQUIRE(condition) require(condition, #condition)
#define REQUIRE_OK(call) require((int)(call) == 0, #call)
#define END_OF(type, field) (offsetof(type, field) + sizeof(((type*)NULL)->field))

static void require(int holds, const char* what) {
  if (holds) return;
  fprintf(stderr, "failed: %s\n%s\n", what, hcommGetLastError(NULL));
  exit(1);
}

/* An array of `count` structs. The first `used` bytes of each of `values` are fields. */
static void* placed(const void* values, size_t count, size_t size, size_t used) {
  const size_t page = (size_t)sysconf(_SC_PAGESIZE);
  char* start = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  REQUIRE(start != MAP_FAILED && mprotect(start + page, page, PROT_NONE) == 0);
  memset(start, RUBBISH, page);
  char* array = start + page - count * size;
  for (size_t index = 0; index < count; ++index) {
    memcpy(array + index * size, (const char*)values + index * size, used);
    memcpy(array + index * size, &size, sizeof size);
  }
  return array;
}

static void checkExchanges(hcommComm_t comm) {
  const size_t one = 1, zero = 0;
  const int sent[2] = {7, 8};
  int received[2] = {0, 0};
  const hcommExchange_t exchanges[2] = {
      {0, &sent[0], &one, &zero, &received[0], &one, &zero, hcommInt32},
      {0, &sent[1], &one, &zero, &received[1], &one, &zero, hcommInt32}};
  REQUIRE_OK(hcommBatchAlltoAllv(
      placed(exchanges, 2, sizeof exchanges[0], END_OF(hcommExchange_t, type)), 2, comm, NULL));
  REQUIRE(received[0] == 7 && received[1] == 8);
}

static void checkDispatch(hcommComm_t comm) {
  const hcommDispatchConfig_t config = {0, 2, 1, 1, hcommFloat32, hcommQuantNone};
  const float token = 5;
  const int32_t expert = 1;
  float row = 0;
  size_t counts[2];
  hcommRouting_t routing;
  REQUIRE_OK(hcommDispatch(placed(&config, 1, sizeof config, END_OF(hcommDispatchConfig_t, quant)),
                           &token, &expert, 1, &row, NULL, 1, counts, &routing, comm, NULL));
  REQUIRE(row == 5 && counts[0] == 0 && counts[1] == 1);
  REQUIRE_OK(hcommRoutingDestroy(routing));
}

static void setToNine(const void* arguments) { **(int* const*)arguments = 9; }

static void checkKernel(void) {
  int result = 0;
  int* const target = &result;
  hcommKernel_t kernel = HCOMM_KERNEL_INITIALIZER;
  kernel.name = "set";
  kernel.function = setToNine;
  kernel.arguments = &target;
  kernel.argumentBytes = sizeof(int*);
  REQUIRE_OK(hcommKernelLaunch(placed(&kernel, 1, sizeof kernel, sizeof kernel), NULL));
  REQUIRE(result == 9);
}

static void takeThreeBuffers(const void* arg) {
  hcommCcuId_t first;
  (void)arg;
  hcommCcuTake(HCOMM_CCU_BUFFER, 3, &first);
}

static void checkResources(hcommComm_t comm) {
  hcommCcuResDesc_t descs[2] = {HCOMM_CCU_RES_DESC_INITIALIZER, HCOMM_CCU_RES_DESC_INITIALIZER};
  hcommCcuResDesc_t* answer = placed(descs, 1, sizeof descs[0], sizeof descs[0]);
  REQUIRE_OK(hcommCcuKernelQueryResReq(comm, takeThreeBuffers, NULL, answer));
  REQUIRE(answer->size == sizeof *answer && answer->buffers == 3);

  REQUIRE_OK(hcommCcuQueryRemainResDesc(comm, 1, answer));
  const uint32_t before = answer->buffers;
  hcommCcuIns_t instance;
  descs[1].die = 1;
  descs[1].buffers = 128;
  REQUIRE_OK(
      hcommCcuInsCreate(comm, placed(descs, 2, sizeof descs[0], sizeof descs[0]), 2, &instance));
  REQUIRE_OK(hcommCcuQueryRemainResDesc(comm, 1, answer));
  REQUIRE(answer->die == 1 && answer->buffers == before - 128);
  REQUIRE_OK(hcommCcuInsDestroy(instance));
}

static void* createAfd(void* comm) {
  hcommAfdConfig_t config = HCOMM_AFD_CONFIG_INITIALIZER;
  config.maxTokens = 1;
  config.hidden = 8;
  hcommAfd_t afd;
  REQUIRE_OK(hcommAfdCreate(&afd, comm, placed(&config, 1, sizeof config, sizeof config)));
  REQUIRE_OK(hcommAfdDestroy(afd));
  return NULL;
}

static void checkAfd(void) {
  hcommComm_t comms[2];
  pthread_t peer;
  REQUIRE_OK(hcommCommInitAll(comms, 2, NULL));
  REQUIRE_OK(pthread_create(&peer, NULL, createAfd, comms[1]));
  createAfd(comms[0]);
  REQUIRE_OK(pthread_join(peer, NULL));
  REQUIRE_OK(hcommCommDestroy(comms[0]));
  REQUIRE_OK(hcommCommDestroy(comms[1]));
}

int main(void) {
  hcommConfig_t config = HCOMM_CONFIG_INITIALIZER;
  config.engine = "HOST";
  hcommUniqueId id;
  hcommComm_t comm;
  REQUIRE_OK(hcommGetUniqueId(&id));
  REQUIRE_OK(
      hcommCommInitRankConfig(&comm, 1, id, 0, placed(&config, 1, sizeof config, sizeof config)));
  checkExchanges(comm);
  const char* engine;
  REQUIRE_OK(hcommCommGetLastEngine(comm, &engine));
  REQUIRE(strcmp(engine, "HOST") == 0);
  checkDispatch(comm);
  checkResources(comm);
  REQUIRE_OK(hcommCommDestroy(comm));
  checkKernel();
  checkAfd();
  return 0;
}
