/* A small mixture-of-experts layer, with attention and experts on different ranks. Two
 * micro-batches are in flight, and each attention rank checks its result against its own
 * computation of the layer.
 *
 *   build/hcomm-run -n 5 build/examples/09_moe_layer
 *
 *   attention:  gate, a2e ............................................ e2a
 *   expert:           a2e, dispatch, feed-forward network, combine, e2a          */
#include <hcomm/moe.h>
#include <math.h>
#include <stdio.h>

#include "check.h"

enum {
  kExpertRanks = 2,
  kExperts = 6,
  kLocalExperts = kExperts / kExpertRanks,
  kTopk = 2,
  kHidden = 16,
  kInner = 32,
  kMaxTokens = 8,
  kMaxSlots = 4,
  kRoom = kMaxSlots * kMaxTokens,
  kCapacity = kExpertRanks * kRoom * kTopk,
  kBatches = 2
};

/* The model's weights and the inputs, from -1 to 1. */
static float noise(int matrix, int row, int column) {
  return sinf((float)(matrix * 7919 + row * 131 + column * column));
}

/* Picks the experts with the highest scores, and weighs them by a softmax. */
static void gate(const float* x, int32_t* ids, float* weights) {
  float scores[kExperts] = {0};
  for (int expert = 0; expert < kExperts; ++expert) {
    for (int i = 0; i < kHidden; ++i) scores[expert] += x[i] * noise(-1, expert, i);
  }
  float total = 0;
  for (int k = 0; k < kTopk; ++k) {
    int best = 0;
    for (int expert = 1; expert < kExperts; ++expert)
      best = scores[expert] > scores[best] ? expert : best;
    ids[k] = best;
    total += weights[k] = expf(scores[best]);
    scores[best] = -INFINITY;
  }
  for (int k = 0; k < kTopk; ++k) weights[k] /= total;
}

/* One expert's two layers. `y` may be `x`. */
static void feedForward(int expert, const float* x, float* y) {
  float inner[kInner] = {0};
  for (int j = 0; j < kInner; ++j) {
    for (int i = 0; i < kHidden; ++i) inner[j] += x[i] * noise(2 * expert, j, i);
  }
  for (int i = 0; i < kHidden; ++i) {
    y[i] = 0;
    for (int j = 0; j < kInner; ++j) y[i] += fmaxf(inner[j], 0) * noise(2 * expert + 1, i, j);
  }
}

/* The whole layer for one token, in one process. Returns how many of y's elements differ. */
static int countWrong(const float* x, const float* y) {
  int32_t ids[kTopk];
  float weights[kTopk], results[kTopk][kHidden];
  gate(x, ids, weights);
  for (int k = 0; k < kTopk; ++k) feedForward(ids[k], x, results[k]);
  int wrong = 0;
  for (int i = 0; i < kHidden; ++i) {
    float sum = 0;
    for (int k = 0; k < kTopk; ++k) sum += weights[k] * results[k][i];
    wrong += !(fabsf(sum - y[i]) <= 1e-4F);
  }
  return wrong;
}

static int runAttention(hcommAfd_t afd, int rank) {
  float x[kBatches][kMaxTokens][kHidden], y[kBatches][kMaxTokens][kHidden];
  int tokens[kBatches];
  /* An a2e ends once its batch is staged, so the second is prepared while the first is at work. */
  for (int batch = 0; batch < kBatches; ++batch) {
    int32_t ids[kMaxTokens][kTopk];
    float weights[kMaxTokens][kTopk];
    tokens[batch] = (3 * rank + 4 * batch) % (kMaxTokens + 1);
    for (int token = 0; token < tokens[batch]; ++token) {
      for (int i = 0; i < kHidden; ++i)
        x[batch][token][i] = noise(100 + rank, batch * kMaxTokens + token, i);
      gate(x[batch][token], ids[token], weights[token]);
    }
    CHECK(hcommA2e(afd, x[batch], ids[0], weights[0], tokens[batch], NULL, NULL, NULL, NULL, NULL,
                   NULL));
  }
  int wrong = 0;
  for (int batch = 0; batch < kBatches; ++batch) {
    CHECK(hcommE2a(afd, NULL, y[batch], NULL));
    for (int token = 0; token < tokens[batch]; ++token)
      wrong += countWrong(x[batch][token], y[batch][token]);
  }
  printf("rank %d: %d tokens, %d wrong elements\n", rank, tokens[0] + tokens[1], wrong);
  return wrong;
}

static void runExperts(hcommAfd_t afd, hcommComm_t experts, int rank) {
  static struct {
    float x[kRoom][kHidden], weights[kRoom][kTopk];
    int32_t ids[kRoom][kTopk], sizes[kMaxSlots];
    uint8_t mask[kRoom];
    hcommStream_t stream;
  } batches[kBatches];
  static float rows[kCapacity][kHidden];
  hcommDispatchConfig_t config = HCOMM_DISPATCH_CONFIG_INITIALIZER;
  config.experts = kExperts;
  config.hidden = kHidden;
  config.topk = kTopk;
  config.type = hcommFloat32;

  /* With a stream each, one batch arrives or leaves while the other is computed. */
  for (int b = 0; b < kBatches; ++b) {
    CHECK(hcommStreamCreate(&batches[b].stream));
    CHECK(hcommA2e(afd, NULL, NULL, NULL, 0, batches[b].x, batches[b].ids[0], batches[b].weights[0],
                   batches[b].sizes, batches[b].mask, batches[b].stream));
  }
  for (int b = 0; b < kBatches; ++b) {
    CHECK(hcommStreamSynchronize(batches[b].stream));
    int tokens = 0;
    for (int slot = 0; slot < kMaxSlots; ++slot) tokens += batches[b].sizes[slot];

    size_t counts[kLocalExperts], row = 0;
    hcommRouting_t routing;
    CHECK(hcommDispatch(&config, batches[b].x, batches[b].ids[0], tokens, rows, NULL, kCapacity,
                        counts, &routing, experts, NULL));
    for (int local = 0; local < kLocalExperts; ++local) {
      for (const size_t end = row + counts[local]; row < end; ++row) {
        feedForward(rank * kLocalExperts + local, rows[row], rows[row]);
      }
    }
    CHECK(hcommCombine(routing, rows, row, batches[b].weights[0], batches[b].x, kHidden,
                       hcommFloat32, NULL));
    CHECK(hcommRoutingDestroy(routing));
    CHECK(hcommE2a(afd, batches[b].x, NULL, batches[b].stream));
  }
  for (int b = 0; b < kBatches; ++b) {
    CHECK(hcommStreamSynchronize(batches[b].stream));
    CHECK(hcommStreamDestroy(batches[b].stream));
  }
}

int main(void) {
  hcommComm_t world, experts;
  int rank, nranks;
  CHECK(hcommCommInitFromEnv(&world));
  CHECK(hcommCommUserRank(world, &rank));
  CHECK(hcommCommCount(world, &nranks));
  if (nranks < 2 * kExpertRanks || nranks > (kMaxSlots + 1) * kExpertRanks) {
    fprintf(stderr, "run this on %d to %d ranks\n", 2 * kExpertRanks,
            (kMaxSlots + 1) * kExpertRanks);
    return 2;
  }
  const int isExpert = rank < kExpertRanks;
  CHECK(hcommCommSplit(world, isExpert ? 0 : HCOMM_SPLIT_NOCOLOR, rank, &experts, NULL));

  hcommAfdConfig_t config = HCOMM_AFD_CONFIG_INITIALIZER;
  config.expertRanks = kExpertRanks;
  config.maxTokens = kMaxTokens;
  config.hidden = kHidden;
  config.topk = kTopk;
  config.computeGate = 1;
  config.depth = kBatches;
  config.sendType = config.returnType = hcommFloat32;
  hcommAfd_t afd;
  CHECK(hcommAfdCreate(&afd, world, &config));

  int wrong = 0;
  if (isExpert) {
    runExperts(afd, experts, rank);
  } else {
    wrong = runAttention(afd, rank);
  }
  CHECK(hcommAfdDestroy(afd));
  CHECK(hcommCommDestroy(experts));
  CHECK(hcommCommDestroy(world));
  return wrong != 0;
}
