/* The progress hook by itself. Rank 1 goes on only once rank 0's hook has been polled late in
 * each kind of wait. */
#include <hcomm/progress.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define EXPECT(condition) ((condition) ? (void)0 : fail(#condition))

static void fail(const char* text) {
  fprintf(stderr, "expected %s; %s\n", text, hcommGetLastError(NULL));
  exit(1);
}

static hcommUniqueId id;
static sem_t released;
static pthread_t hooked;

struct Gate {
  int busy;
  double opensAt; /* Long after the wait has stopped spinning. 0 once it has opened. */
};

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static int pollGate(void* data) {
  struct Gate* gate = data;
  EXPECT(pthread_equal(pthread_self(), hooked));
  if (gate->opensAt != 0 && now() > gate->opensAt) {
    gate->opensAt = 0;
    sem_post(&released);
  }
  return gate->busy;
}

enum { kWaits = 4 };

static void takePart(int rank, int wait, hcommComm_t* comm, hcommStream_t stream) {
  if (wait == 0) {
    hcommConfig_t config = HCOMM_CONFIG_INITIALIZER;
    config.timeout = 20;
    EXPECT(hcommCommInitRankConfig(comm, 2, id, rank, &config) == hcommSuccess);
  } else if (wait < 3) {
    EXPECT(hcommBarrier(*comm, NULL) == hcommSuccess);
  } else {
    EXPECT(hcommBarrier(*comm, stream) == hcommSuccess);
    EXPECT(hcommStreamSynchronize(stream) == hcommSuccess);
  }
}

static void* follow(void* stream) {
  hcommComm_t comm = NULL;
  for (int wait = 0; wait < kWaits; ++wait) {
    sem_wait(&released);
    takePart(1, wait, &comm, stream);
  }
  hcommCommDestroy(comm);
  return NULL;
}

int main(void) {
  hcommStream_t streams[2];
  EXPECT(hcommThreadExchangeProgressHook(NULL) == hcommInvalidArgument);
  EXPECT(hcommGetUniqueId(&id) == hcommSuccess);
  for (int rank = 0; rank < 2; ++rank) EXPECT(hcommStreamCreate(&streams[rank]) == hcommSuccess);
  sem_init(&released, 0, 0);
  hooked = pthread_self();
  pthread_t follower;
  pthread_create(&follower, NULL, follow, streams[1]);

  hcommComm_t comm = NULL;
  for (int wait = 0; wait < kWaits; ++wait) {
    struct Gate gate = {wait == 2, now() + 0.02};
    hcommProgressHook_t hook = {pollGate, &gate};
    EXPECT(hcommThreadExchangeProgressHook(&hook) == hcommSuccess && hook.poll == NULL);
    takePart(0, wait, &comm, streams[0]);
    EXPECT(hcommThreadExchangeProgressHook(&hook) == hcommSuccess && hook.data == &gate);
  }
  pthread_join(follower, NULL);
  return hcommCommDestroy(comm);
}
