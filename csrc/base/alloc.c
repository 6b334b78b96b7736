/* Every allocation in the library passes through here. */
#include <stdlib.h>

#include "common.h"

void *sw_alloc(size_t bytes) { return malloc(bytes ? bytes : 1); }
void *sw_alloc_zeroed(size_t bytes) { return calloc(bytes ? bytes : 1, 1); }
void sw_free(void *memory) { free(memory); }
