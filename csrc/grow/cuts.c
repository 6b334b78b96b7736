/* cuts.h on any processor. */
#include "cuts_kernel.h"

static void measure_portable(const sw_panel *panel, sw_panel_cuts *cuts) { measure(panel, cuts); }
static void score_portable(const sw_panel *panel, sw_panel_cuts *cuts) { score(panel, cuts); }

const sw_cut_kernels sw_cut_kernels_portable = {measure_portable, score_portable};
