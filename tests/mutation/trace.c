/* Linked into a build with -fsanitize-coverage=trace-pc, it marks the offset of each block of code that runs. */
extern char __ehdr_start; /* where the library was loaded */

unsigned char sw_reached[1 << 21];

void __sanitizer_cov_trace_pc(void) { sw_reached[(char *)__builtin_return_address(0) - &__ehdr_start] = 1; }
