/* Checking sw_grow's arguments and laying out its memory. One allocation holds nearly everything: it can
 * then be reused from tree to tree, and parts that a criterion never touches cost nothing. */
#include "grower.h"

static int arguments_are_valid(const sw_table *table, const sw_sample *sample, const sw_options *options,
                               const sw_manner *manner)
{
    if (manner->cells && (options->random_splitter || table->n_labels || !(table->order || manner->sorts_once)))
        return 0;
    if (!sw_loss_is_valid(&options->loss) || table->n_rows > SW_MAX_ROWS || table->n_features > SW_MAX_FEATURES)
        return 0;
    if (options->max_features < 1 || options->max_features > table->n_features || options->min_samples_leaf < 1)
        return 0;
    for (uint32_t i = 0; i < sample->n; i++) {
        double weight = sw_weight(sample->w, i);
        if (sample->rows[i] >= table->n_rows || !isfinite(sample->y[i]) || !(weight > 0 && weight < INFINITY)) return 0;
        if (i > 0 && options->loss.criterion != SW_SQUARED_ERROR && sample->y[i] < sample->y[i - 1]) return 0;
    }
    return sample->n > 0;
}

/* A panel costs about as much as one feature alone, so they pay if a node tries as many features as there are panels.
 */
static int has_panels(const sw_grower *grower)
{
    const sw_options *options = grower->options;
    if (options->loss.criterion == SW_PINBALL || options->loss.algorithm == SW_TEXTBOOK) return 0;
    return options->random_splitter && options->max_features >= sw_panel_count(grower->table);
}

static void lay_out_lane(sw_lane *lane, sw_block *block, const sw_grower *grower)
{
    size_t padded = (size_t)grower->n + SW_PAD, n_features = grower->table->n_features;
    double **doubles[] = {&lane->x,     &lane->label_keys, lane->score,  lane->score + 1,
                          lane->side_y, lane->side_y + 1,  lane->side_w, lane->side_w + 1};
    uint32_t **words[] = {&lane->moves, &lane->stack, &lane->codes, &lane->seen};
    sw_node_layout(&lane->node, block, &grower->rules);
    sw_space_layout(&lane->space, block, &grower->rules);
    for (size_t i = 0; i < sizeof doubles / sizeof *doubles; i++) *doubles[i] = sw_take(block, padded, sizeof(double));
    for (size_t i = 0; i < sizeof words / sizeof *words; i++) *words[i] = sw_take(block, padded, sizeof(uint32_t));
    lane->entries = sw_take(block, padded, sizeof(sw_entry));
    lane->spare = sw_take(block, padded, sizeof(sw_entry));
    lane->features = sw_take(block, n_features, sizeof(uint32_t));
    lane->swaps = sw_take(block, n_features, sizeof(uint32_t));
    lane->sketch.y = sw_take(block, padded, sizeof(float));
    lane->sketch.w = sw_take(block, padded, sizeof(float));
    lane->sketch.share = sw_take(block, padded, sizeof(float));
    lane->sketch.projections = sw_take(block, sw_min(grower->n, SW_PROJECTED_ROWS), sizeof *lane->sketch.projections);
    lane->sketch.group_share = sw_take(block, SW_PROJECTED_ROWS, sizeof(float));
    lane->few.words = sw_take(block, (size_t)grower->n_words * grower->n, sizeof(uint64_t));
    lane->few.gaps.gaps = sw_take(block, padded, sizeof(float));
    lane->few.gaps.runs = sw_take(block, padded / SW_RUN + 1, sizeof(sw_gap_run));
    lane->few.of_word = sw_take(block, grower->n_words, sizeof(sw_node_word));
    lane->places = sw_take(block, grower->n, sizeof(uint32_t));
    lane->cuts = sw_take(block, sw_panel_count(grower->table), sizeof(sw_panel_cuts));
    lane->is_scored = sw_take(block, sw_panel_count(grower->table), 1);
    lane->bounds = sw_take(block, n_features, sizeof(sw_bounds));
    lane->offers = sw_take(block, n_features, sizeof(sw_offer));
    lane->totals = sw_take(block, (size_t)grower->max_labels + 1, sizeof(sw_label_totals));
}

static void lay_out(sw_grower *grower, sw_block *block, int weighted)
{
    const sw_options *options = grower->options;
    size_t n = grower->n, max_leaves = n / grower->min_leaf + 1;
    int listed = (grower->table->order || grower->manner.sorts_once) && !options->random_splitter;
    int by_boundaries =
        listed && !weighted && options->loss.criterion == SW_CRPS && options->loss.algorithm != SW_TEXTBOOK;
    grower->n_words = by_boundaries ? sw_min(grower->table->n_features, SW_MOST_WORDS) : 0;
    grower->boundaries = by_boundaries ? sw_take(block, grower->table->n_features, sizeof(sw_boundaries)) : NULL;
    grower->words = sw_take(block, (size_t)grower->n_words * grower->table->n_rows, sizeof(uint64_t));
    grower->few_values = sw_take(block, grower->n_words, 2 * SW_WORD_BITS * sizeof(double));
    grower->width = 1;
    while (grower->width < 2 * (size_t)sw_min(options->max_leaf_nodes, (uint32_t)max_leaves)) grower->width *= 2;
    sw_rules_layout(&grower->rules, block, &options->loss, grower->n);
    grower->bound_kernels = sw_choose_bound_kernels(grower->rules.has_vectors);
    grower->rules.least = grower->min_leaf;
    grower->rows = sw_take(block, n, sizeof(uint32_t));
    grower->y = sw_take(block, n, sizeof(double));
    grower->w = weighted ? sw_take(block, n, sizeof(double)) : NULL;
    grower->lists = listed ? sw_take(block, n * grower->table->n_features, sizeof(sw_entry)) : NULL;
    grower->cut_kernels = &sw_cut_kernels_portable;
#ifdef SW_AVX2
    if (grower->rules.has_vectors) grower->cut_kernels = &sw_cut_kernels_avx2;
#endif
    grower->panels =
        has_panels(grower) ? sw_take(block, n * sw_panel_count(grower->table), SW_PANEL * sizeof(double)) : NULL;
    grower->records = sw_take(block, 2 * max_leaves, sizeof(sw_record));
    grower->position_of = sw_take(block, grower->table->n_rows, sizeof(uint32_t));
    grower->made = sw_take(block, max_leaves, sizeof(uint32_t));
    grower->number = sw_take(block, 2 * max_leaves, sizeof(uint32_t));
    grower->gains = sw_take(block, 2 * grower->width, sizeof(double));
    grower->lanes = sw_take(block, grower->host.lanes, sizeof(sw_lane));
    for (uint32_t i = 0; i < grower->host.lanes; i++) {
        sw_lane measured;
        lay_out_lane(grower->lanes ? grower->lanes + i : &measured, block, grower);
    }
}

void sw_workspace_free(sw_workspace *workspace)
{
    sw_free(workspace->memory);
    *workspace = (sw_workspace){0};
}

/* Returns 0 if memory ran out. */
static int reserve(sw_workspace *workspace, size_t bytes)
{
    if (workspace->bytes < bytes) {
        sw_workspace_free(workspace);
        workspace->memory = sw_alloc(bytes);
        if (!workspace->memory) return 0;
        workspace->bytes = bytes;
    }
    SW_ALLOW(workspace->memory, workspace->bytes); /* an earlier growth had its gaps elsewhere */
    return 1;
}

sw_status sw_grower_open(sw_grower *grower, const sw_table *table, const sw_sample *sample, const sw_options *options,
                         const sw_manner *manner, const sw_host *host)
{
    if (!arguments_are_valid(table, sample, options, manner)) return SW_INVALID;
    grower->table = table;
    grower->options = options;
    grower->manner = *manner;
    grower->host = host ? *host : (sw_host){NULL, 1, NULL, NULL};
    if (!grower->host.run || !grower->host.lanes) grower->host.lanes = 1;
    grower->n = sample->n;
    grower->min_leaf = sw_max(options->min_samples_leaf, options->loss.leave_one_out && !sample->w ? 2 : 1);
    grower->min_gain = options->min_impurity_decrease * sw_total_weight(sample->w, sample->n);
    grower->max_labels = 0;
    for (uint32_t f = 0; f < table->n_features; f++)
        grower->max_labels = sw_max(grower->max_labels, sw_label_count(table, f));
    if (grower->max_labels > SW_MAX_ROWS) return SW_INVALID;

    sw_block measured = {NULL, 0};
    lay_out(grower, &measured, sample->w != NULL);
    grower->own_workspace = (sw_workspace){0};
    sw_workspace *workspace = manner->workspace ? manner->workspace : &grower->own_workspace;
    if (!reserve(workspace, measured.used)) return SW_NO_MEMORY;
    lay_out(grower, &(sw_block){workspace->memory, 0}, sample->w != NULL);

    for (sw_lane *lane = grower->lanes; lane < grower->lanes + grower->host.lanes; lane++) {
        lane->status = SW_OK;
        lane->label_lists = NULL;
        memset(&lane->bounder, 0, sizeof lane->bounder);
        for (uint32_t f = 0; f < table->n_features; f++) lane->features[f] = f;
        memset(lane->totals, 0, ((size_t)grower->max_labels + 1) * sizeof *lane->totals);
    }
    memset(grower->position_of, 0xff, table->n_rows * sizeof(uint32_t));
    for (uint32_t i = 0; i < sample->n; i++) {
        if (grower->position_of[sample->rows[i]] != SW_NONE) {
            sw_grower_close(grower);
            return SW_INVALID;
        }
        grower->position_of[sample->rows[i]] = i;
    }
    memcpy(grower->rows, sample->rows, sample->n * sizeof *sample->rows);
    memcpy(grower->y, sample->y, sample->n * sizeof *sample->y);
    if (sample->w) memcpy(grower->w, sample->w, sample->n * sizeof *sample->w);
    grower->rules.cancel = grower->host.cancel;
    if (!grower->panels) sw_rules_fill(&grower->rules, grower->host.cancel); /* only scans read its tables */
    return SW_OK;
}

void sw_grower_close(sw_grower *grower)
{
    for (uint32_t i = 0; i < grower->host.lanes; i++) {
        for (sw_label_list *list = grower->lanes[i].label_lists, *next; list; list = next) {
            next = list->next;
            sw_free(list);
        }
    }
    sw_workspace_free(&grower->own_workspace);
}
