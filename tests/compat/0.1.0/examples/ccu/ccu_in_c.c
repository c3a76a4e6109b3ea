/* A CCU kernel in C99, without the C++ layer: it adds up the numbers from 1 to its argument.
 *
 *   build/examples/ccu_in_c
 */
#include <hcomm/ccu_record.h>
#include <stdio.h>

static hcommCcuOperand_t in(hcommCcuId_t id) { return (hcommCcuOperand_t){id, 0}; }
static hcommCcuOperand_t constant(uint64_t value) { return (hcommCcuOperand_t){0, value}; }

static void triangle(const void* frozen) {
  hcommCcuId_t left = 0;
  hcommCcuId_t sum = 0;
  hcommCcuPlace_t result = {0, 0, NULL};
  (void)frozen;
  hcommCcuTake(HCOMM_CCU_VARIABLE, 1, &left);
  hcommCcuTake(HCOMM_CCU_VARIABLE, 1, &sum);
  hcommCcuTake(HCOMM_CCU_ADDRESS, 1, &result.id);
  hcommCcuTake(HCOMM_CCU_VARIABLE, 1, &result.token);
  hcommCcuLoadArg(left, 0);
  hcommCcuLoadArg(result.id, 1);
  hcommCcuLoadArg(result.token, 2);

  hcommCcuAssign(sum, constant(0));
  hcommCcuBeginWhile();
  hcommCcuTest((hcommCcuCondition_t){in(left), HCOMM_CCU_NE, constant(0)});
  hcommCcuCompute(sum, in(sum), HCOMM_CCU_ADD, in(left));
  hcommCcuCompute(left, in(left), HCOMM_CCU_SUB, constant(1));
  hcommCcuEnd();
  hcommCcuStore(result, in(sum), 1);
}

int main(void) {
  hcommComm_t comm = NULL;
  hcommCcuResDesc_t needs = HCOMM_CCU_RES_DESC_INITIALIZER;
  hcommCcuIns_t instance = NULL;
  hcommCcuKernel_t kernel = NULL;
  uint64_t sum = 0;
  uint64_t arguments[3] = {100, (uintptr_t)&sum, 0};
  if (hcommCommInitFromEnv(&comm) || hcommCcuKernelQueryResReq(comm, triangle, NULL, &needs) ||
      hcommCcuInsCreate(comm, &needs, 1, &instance) || hcommCcuKernelRegisterStart(instance) ||
      hcommCcuKernelRegister(instance, "triangle", triangle, NULL, &kernel) ||
      hcommCcuKernelRegisterEnd(instance) ||
      hcommCcuGetMemToken(comm, &sum, sizeof sum, &arguments[2]) ||
      hcommCcuKernelLaunch(kernel, arguments, 3, NULL) || hcommCommDestroy(comm)) {
    fprintf(stderr, "%s\n", hcommGetLastError(NULL));
    return 1;
  }
  printf("the sum is %llu\n", (unsigned long long)sum);
  return 0;
}
