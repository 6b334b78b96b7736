/* Making a criterion ready to scan: its rules for one tree, its memory, and one node's rows. */
#ifndef SW_SCAN_H
#define SW_SCAN_H

#include "criterion.h"

int sw_loss_is_valid(const sw_loss *loss);
void sw_rules_layout(sw_rules *rules, sw_block *block, const sw_loss *loss, uint32_t capacity);
void sw_rules_fill(sw_rules *rules, const volatile int *cancel);
void sw_node_layout(sw_node_rows *node, sw_block *block, const sw_rules *rules);
void sw_space_layout(sw_scan_space *space, sw_block *block, const sw_rules *rules);
void sw_prepare(sw_node_rows *node, const double *y, const double *w, uint32_t n);

#endif
