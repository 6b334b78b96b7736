/* The grower: which node is split next, on which lane, and how the finished tree is numbered. */
#include "grower.h"

enum {
    SHARED_ROWS = 4096,   /* a smaller node is not worth waking the other lanes for */
    SUBTREES_PER_LANE = 8 /* depth first, nodes this much smaller than a lane's share are grown whole by one lane */
};

#define GAIN_TOLERANCE 1e-9 /* best first, gains this close in ratio tie, and the earlier node goes first */

static int is_shared(const sw_grower *grower, uint32_t n) { return grower->host.lanes > 1 && n >= SHARED_ROWS; }

static sw_status status_of(const sw_grower *grower)
{
    for (uint32_t lane = 0; lane < grower->host.lanes; lane++)
        if (grower->lanes[lane].status != SW_OK) return grower->lanes[lane].status;
    return sw_cancelled(&grower->rules) ? SW_CANCELLED : SW_OK;
}

/* The record of a node of the finished tree: split j makes nodes 2j + 1 and 2j + 2. */
static uint32_t record_of(const sw_grower *grower, uint32_t node)
{
    return node ? grower->records[grower->made[(node - 1) / 2]].children + (node - 1) % 2 : 0;
}

/* ---- Depth first ---- */

typedef struct {
    sw_grower *grower;
    uint32_t *roots, count, below; /* nodes of fewer than `below` rows wait in `roots` */
} subtrees;

static void grow_subtree(sw_grower *grower, sw_lane *lane, uint32_t root, subtrees *waiting)
{
    uint32_t height = 0;
    lane->stack[height++] = root;
    while (height && lane->status == SW_OK) {
        uint32_t index = lane->stack[--height];
        sw_record *record = grower->records + index;
        if (waiting && record->n < waiting->below) {
            waiting->roots[waiting->count++] = index;
            continue;
        }
        sw_search_node(grower, lane, record, waiting != NULL);
        if (record->gain == 0) continue;
        sw_partition(grower, lane, record, waiting != NULL);
        lane->stack[height++] = record->children + 1;
        lane->stack[height++] = record->children;
    }
}

/* Each lane takes the subtrees whose middle row lies in its share of all the waiting rows. */
static void grow_waiting(void *context, sw_lane *lane, uint32_t first, uint32_t step)
{
    const subtrees *waiting = context;
    uint64_t total = 0, before = 0;
    for (uint32_t i = 0; i < waiting->count; i++) total += waiting->grower->records[waiting->roots[i]].n;
    for (uint32_t i = 0; i < waiting->count; i++) {
        uint32_t n = waiting->grower->records[waiting->roots[i]].n;
        if ((before + n / 2) * step / total == first) grow_subtree(waiting->grower, lane, waiting->roots[i], NULL);
        before += n;
    }
}

/* Lists the split records in `made`, in preorder, and returns their number. */
static uint32_t grow_depth_first(sw_grower *grower)
{
    uint32_t *made = grower->made;
    if (is_shared(grower, grower->n)) {
        subtrees waiting = {grower, made, 0, sw_max(SHARED_ROWS, grower->n / grower->host.lanes / SUBTREES_PER_LANE)};
        grow_subtree(grower, grower->lanes, 0, &waiting);
        if (status_of(grower) == SW_OK) sw_share(grower, NULL, 1, grow_waiting, &waiting);
    } else {
        grow_subtree(grower, grower->lanes, 0, NULL);
    }
    uint32_t *stack = grower->lanes->stack, height = 0, count = 0;
    for (stack[height++] = 0; height;) {
        uint32_t index = stack[--height], children = grower->records[index].children;
        if (!children) continue;
        made[count++] = index;
        stack[height++] = children + 1;
        stack[height++] = children;
    }
    return count;
}

/* ---- Best first ---- */

/* `gains` is a tournament over node numbers: gains[width + node], and above them each pair's maximum. */
static void set_gain(double *gains, size_t width, size_t node, double gain)
{
    size_t at = width + node;
    for (gains[at] = gain; at /= 2;) gains[at] = fmax(gains[2 * at], gains[2 * at + 1]);
}

static uint32_t grow_best_first(sw_grower *grower)
{
    sw_lane *lane = grower->lanes;
    double *gains = grower->gains;
    size_t width = grower->width;
    uint32_t *made = grower->made, count = 0, limit = grower->options->max_leaf_nodes - 1;
    memset(gains, 0, 2 * width * sizeof *gains);
    if (limit > 0) sw_search_node(grower, lane, grower->records, is_shared(grower, grower->n));
    set_gain(gains, width, 0, grower->records->gain);
    while (count < limit && gains[1] > 0 && status_of(grower) == SW_OK) {
        size_t at = 1;
        while (at < width) at = 2 * at + (gains[2 * at] < gains[1] * (1 - GAIN_TOLERANCE));
        size_t node = at - width;
        made[count] = record_of(grower, (uint32_t)node);
        sw_record *record = grower->records + made[count++];
        set_gain(gains, width, node, 0);
        sw_partition(grower, lane, record, is_shared(grower, record->n));
        for (uint32_t side = 0; side < 2 && count < limit; side++) {
            sw_record *child = grower->records + record->children + side;
            sw_search_node(grower, lane, child, is_shared(grower, child->n));
            set_gain(gains, width, 2 * count - 1 + side, child->gain);
        }
    }
    return count;
}

/* ---- The finished tree ---- */

/* Writes the nodes in the order their splits are listed. */
static sw_status write_tree(const sw_grower *grower, uint32_t count, sw_grown *out, uint32_t *leaf_of)
{
    uint32_t *made = grower->made, *number = grower->number;
    out->n_nodes = 2 * count + 1;
    for (uint32_t j = 0; j < count; j++) {
        const uint32_t *labels = grower->records[made[j]].labels;
        if (labels) out->n_labels += labels[0] + 1;
    }
    out->nodes = sw_alloc(out->n_nodes * sizeof *out->nodes);
    out->gains = sw_alloc(out->n_nodes * sizeof *out->gains);
    out->labels = sw_alloc(out->n_labels * sizeof *out->labels);
    if (!out->nodes || !out->gains || !out->labels) return SW_NO_MEMORY;

    for (uint32_t node = 0; node < out->n_nodes; node++) {
        uint32_t index = record_of(grower, node);
        const sw_record *record = grower->records + index;
        number[index] = node;
        out->nodes[node] = (sw_node){INFINITY, node, 0};
        out->gains[node] = 0;
        for (uint32_t i = 0; !record->children && i < record->n; i++) leaf_of[grower->rows[record->start + i]] = node;
    }
    size_t offset = 0;
    for (uint32_t j = 0; j < count; j++) {
        const sw_record *record = grower->records + made[j];
        out->nodes[number[made[j]]] =
            (sw_node){record->labels ? (double)offset : sw_threshold(grower, record), 2 * j + 1, record->test};
        out->gains[number[made[j]]] = record->gain;
        if (!record->labels) continue;
        memcpy(out->labels + offset, record->labels, (record->labels[0] + 1) * sizeof *out->labels);
        offset += record->labels[0] + 1;
    }
    return SW_OK;
}

void sw_grown_free(sw_grown *grown)
{
    sw_free(grown->nodes);
    sw_free(grown->gains);
    sw_free(grown->labels);
    *grown = (sw_grown){0, 0, 0, NULL, NULL, NULL};
}

sw_status sw_grow_with(const sw_table *table, const sw_sample *sample, const sw_options *options,
                       const sw_manner *manner, uint64_t seed, const sw_host *host, sw_grown *out, uint32_t *leaf_of)
{
    sw_grower grower;
    *out = (sw_grown){0, 0, 0, NULL, NULL, NULL};
    sw_status status = sw_grower_open(&grower, table, sample, options, manner, host);
    if (status != SW_OK) return status;

    grower.records[0] = (sw_record){.n = sample->n, .seed = seed};
    out->root_loss = grower.rules.ops->loss(&grower.rules.loss, sample->y, sample->w, sample->n);
    sw_find_few_values(&grower);
    if (grower.panels) sw_build_panels(&grower);
    if (grower.lists) sw_build_lists(&grower, is_shared(&grower, grower.n));
    status = status_of(&grower);
    if (status == SW_OK) {
        uint32_t count = options->max_leaf_nodes ? grow_best_first(&grower) : grow_depth_first(&grower);
        status = status_of(&grower);
        if (status == SW_OK) status = write_tree(&grower, count, out, leaf_of);
    }
    sw_grower_close(&grower);
    return status;
}

sw_status sw_grow(const sw_table *table, const sw_sample *sample, const sw_options *options, uint64_t seed,
                  const sw_host *host, sw_grown *out, uint32_t *leaf_of)
{
    return sw_grow_with(table, sample, options, &(sw_manner){0}, seed, host, out, leaf_of);
}
