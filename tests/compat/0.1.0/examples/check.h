/* Ends an example, saying why, if a call fails. */
#pragma once

#include <hcomm/hcomm.h>
#include <stdio.h>
#include <stdlib.h>

#define CHECK(call)                                     \
  do {                                                  \
    if ((call) != hcommSuccess) {                       \
      fprintf(stderr, "%s\n", hcommGetLastError(NULL)); \
      exit(1);                                          \
    }                                                   \
  } while (0)
