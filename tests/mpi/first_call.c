/* A process's first registration for membarrier takes milliseconds once it has threads, as it has
 * after MPI_Init. So that must be over before the program starts. */
#include <dlfcn.h>
#include <linux/membarrier.h>
#include <stdarg.h>
#include <sys/syscall.h>

#include "expect.h"

static bool registered;

/* Stands in front of the C library's, which has no other way to membarrier. */
long syscall(long number, ...) {
  long given[6];
  va_list list;
  va_start(list, number);
  for (int each = 0; each < 6; ++each) given[each] = va_arg(list, long);
  va_end(list);
  if (number == SYS_membarrier && (int)given[0] == MEMBARRIER_CMD_REGISTER_GLOBAL_EXPEDITED) {
    registered = true;
  }
  long (*next)(long, ...) = NULL;
  *(void**)&next = dlsym(RTLD_NEXT, "syscall");
  return next(number, given[0], given[1], given[2], given[3], given[4], given[5]);
}

int main(int argc, char** argv) {
  EXPECT(registered);
  MPI_Init(&argc, &argv);
  EXPECT(segments() == 0); /* The cost hasn't just moved into MPI_Init. */
  EXPECT(sums(MPI_COMM_WORLD) && segments() != 0);
  return MPI_Finalize();
}
