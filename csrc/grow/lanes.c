/* Sharing one step of a growth among the lanes that the caller lent. */
#include "grower.h"

struct sw_job {
    const sw_grower *grower;
    sw_work *work;
    void *context;
};

void sw_run_lane(sw_job *job, uint32_t lane)
{
    job->work(job->context, job->grower->lanes + lane, lane, job->grower->host.lanes);
    job->grower->lanes[lane].has_run = 1;
}

void sw_share(const sw_grower *grower, sw_lane *own, int shared, sw_work *work, void *context)
{
    if (!shared) {
        work(context, own, 0, 1);
        return;
    }
    sw_job job = {grower, work, context};
    for (uint32_t lane = 0; lane < grower->host.lanes; lane++) grower->lanes[lane].has_run = 0;
    grower->host.run(grower->host.context, &job);
    for (uint32_t lane = 0; lane < grower->host.lanes; lane++)
        if (!grower->lanes[lane].has_run) sw_run_lane(&job, lane);
}
