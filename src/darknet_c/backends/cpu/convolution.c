#include "backends/cpu/convolution.h"

bool dn_cpu_can_halve(const dn_backend *backend, const dn_operation *op)
{
    const dn_method method = dn_choose_layout(dn_kernels_of(backend), op).method;
    return method == DN_NARROW || method == DN_WINOGRAD;
}

bool dn_prepare_with_layout(const dn_kernels *kernels, dn_operation *op, dn_layout layout,
                            dn_team *team)
{
    op->scratch =
        (layout.method == DN_WINOGRAD ? dn_tiled_scratch : dn_direct_scratch)(op, &layout);
    return dn_pack_filters(kernels, op, layout, team);
}

bool dn_prepare_convolution(dn_operation *op, const dn_workspace *space)
{
    const dn_kernels *kernels = dn_kernels_of(space->backend);
    return dn_prepare_with_layout(kernels, op, dn_choose_layout(kernels, op), space->team);
}

void dn_run_convolution(const dn_operation *op, const dn_tensor *in, const dn_tensor *out,
                        const dn_workspace *space)
{
    dn_call call = dn_call_of(op, in, out, space);
    const dn_packed_filters *packed = call.packed;
    (packed->layout.method == DN_WINOGRAD ? dn_run_tiled : dn_run_direct)(&call);
}

void dn_run_blocks(const dn_call *call, int items, dn_task *task)
{
    const dn_layout *layout = &((const dn_packed_filters *)call->packed)->layout;
    const int members = dn_team_size(call->space->team);
    dn_block_call job;
    job.call = *call;
    job.items = items;
    job.blocks = dn_ceil_div(items, layout->block);
    /* Equal shares: whole blocks each, unless the panels of a single block divide evenly. */
    if (job.blocks > 1 || layout->panel_count % members)
        if (job.blocks >= members || layout->panel_count < 4 * members)
            job.blocks = dn_min((int)dn_round_up((size_t)job.blocks, (size_t)members), items);
    for (int i = 0; i < members; i++)
        job.held[i].block = -1;
    dn_parallel_for(call->space->team, job.blocks * layout->panel_count, task, &job);
}
