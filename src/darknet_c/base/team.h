/* Parallel loops.
 *
 * A small network runs a hundred loops in a millisecond, so one OpenMP region spans a whole pass:
 * the calling thread leads, and the others wait for the loops that it hands out.
 */
#pragma once

typedef struct dn_team dn_team;

/* Calls `lead` on this thread with a team of at most `threads`. Cores that other teams are using
 * are left to them. Denormal numbers count as zero until it returns. */
void dn_team_run(int threads, void (*lead)(dn_team *team, void *job), void *job);

int dn_team_size(const dn_team *team);

/* Calls `task` for each index below `count`, and waits for all. `member` is below the team's size.
 * Each member starts on a contiguous share, so that consecutive loops over a tensor find their
 * part in that core's cache, and then helps the others. */
typedef void dn_task(void *job, int index, int member);
void dn_parallel_for(dn_team *team, int count, dn_task *task, void *job);
