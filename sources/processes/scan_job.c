/* sources/processes/scan_job.c: a verdict can take a name lookup or a listing of files, so it is kept from one run to
 * the next while the process's facts stay the same. A lookup can fail for a while, and a path can become readable, so a
 * process that was found to be no configured target is judged again now and then. */
#include "sources/processes/scan_job.h"

#define REVIEW_EVERY_MS (5 * MINUTE_MS)

/* `*at` goes through the last run's processes, which are in the same order. Returns NULL if there is no verdict. */
static const struct verdict *last_verdict(const struct scan_job *job, const struct process *process, size_t *at)
{
    const process_array *last = &job->scan.processes;

    while (*at < last->count && last->items[*at].id.pid < process->id.pid)
        ++*at;
    if (job->must_judge_all || *at == last->count)
        return NULL;
    /* The helper clears the padding of the struct, so its bytes can be compared. */
    struct bytes before = {(const uint8_t *)&last->items[*at], sizeof *process};
    return bytes_equal(before, (struct bytes){(const uint8_t *)process, sizeof *process}) ? &job->verdicts[*at] : NULL;
}

void scan_job_run(struct scan_job *job)
{
    struct arena arena = {0};
    struct scan scan = {0};
    size_t at = 0;
    bool is_review = time_monotonic_ms() - job->reviewed_ms >= REVIEW_EVERY_MS;

    job->ok = host_scan(&arena, &scan, job->cancelled, &job->error);
    struct verdict *verdicts = arena_array(&arena, scan.processes.count, sizeof *verdicts);
    if (!job->ok || !verdicts) {
        job->ok = job->ok && arena_check(&arena, &job->error);
        arena_release(&arena);
        return;
    }
    for (size_t i = 0; i < scan.processes.count && !*job->cancelled; i++) {
        const struct process *process = &scan.processes.items[i];
        const struct verdict *known = last_verdict(job, process, &at);
        bool holds = known && (!is_review || known->kind != VERDICT_WANTED);
        verdicts[i] = holds ? *known : candidate_judge(process, job->settings, &job->configured);
    }
    scan_job_release(job);
    job->must_judge_all = false;
    if (is_review)
        job->reviewed_ms = time_monotonic_ms();
    job->scan = scan;
    job->verdicts = verdicts;
    job->arena = arena;
}

void scan_job_release(struct scan_job *job)
{
    arena_release(&job->arena);
}
