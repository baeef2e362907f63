/* tests/core/test_threads.c: the thread assertions are compiled in, and threads have the right roles. */
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/jobs.h"
#include "core/parallel_task.h"
#include "core/threads.h"
#include "remote/http_client.h"
#include "tests/support/support.h"

/* Runs `action` in a child process whose thread has `role`, and returns whether the child aborted. */
static bool aborts(enum thread_role role, void (*action)(void))
{
    pid_t child = fork();
    int status = 0;

    if (child == 0) {
        signal(SIGABRT, SIG_DFL);
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        close(STDERR_FILENO); /* The assertion's message would look like a failure of the test. */
        thread_role = role;
        action();
        _exit(0);
    }
    assert_true(child > 0);
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFSIGNALED(status) ? WTERMSIG(status) == SIGABRT : WEXITSTATUS(status) == 0);
    return WIFSIGNALED(status);
}

static void block(void)
{
    ASSERT_MAY_BLOCK();
}

static void use_the_loop(void)
{
    ASSERT_LOOP_THREAD();
}

/* The URL is empty, so nothing is sent. */
static void perform_a_request(void)
{
    static const atomic_bool never;

    http_perform(&(struct http_request){.url = ""}, &never);
}

static void blocking_aborts_only_on_the_loop_thread(void **state)
{
    assert_true(aborts(THREAD_LOOP, block));
    assert_false(aborts(THREAD_WORKER, block));
    assert_false(aborts(THREAD_MAIN, block));
}

static void using_the_loop_aborts_only_on_a_worker(void **state)
{
    assert_true(aborts(THREAD_WORKER, use_the_loop));
    assert_false(aborts(THREAD_LOOP, use_the_loop));
    assert_false(aborts(THREAD_MAIN, use_the_loop));
}

/* This shows that the product's libraries keep their assertions, and not only this file. */
static void a_blocking_request_aborts_on_the_loop_thread(void **state)
{
    assert_true(aborts(THREAD_LOOP, perform_a_request));
    assert_false(aborts(THREAD_WORKER, perform_a_request));
}

static enum thread_role role_of_run, role_of_done;

static void run_task(struct parallel_task *task)
{
    role_of_run = thread_role;
}

static void a_parallel_task_runs_as_a_worker(void **state)
{
    struct parallel_task task = {0};

    role_of_run = THREAD_MAIN;
    parallel_task_start(&task, run_task);
    parallel_task_finish(&task);
    assert_int_equal(role_of_run, THREAD_WORKER);
    assert_int_equal(thread_role, THREAD_MAIN);
}

static void run_job(struct job *job)
{
    role_of_run = thread_role;
}

static void end_job(struct job *job)
{
    role_of_done = thread_role;
}

static void a_job_runs_as_a_worker_and_ends_on_the_loop_thread(void **state)
{
    uv_loop_t loop;
    struct job_queue queue = {.loop = &loop, .limit = 1};
    struct job job = {.run = run_job, .done = end_job, .queue = &queue};

    role_of_run = THREAD_MAIN;
    assert_int_equal(uv_loop_init(&loop), 0);
    jobs_start(&job);
    thread_role = THREAD_LOOP;
    uv_run(&loop, UV_RUN_DEFAULT);
    thread_role = THREAD_MAIN;
    assert_int_equal(uv_loop_close(&loop), 0);
    assert_int_equal(role_of_run, THREAD_WORKER);
    assert_int_equal(role_of_done, THREAD_LOOP);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(blocking_aborts_only_on_the_loop_thread),
        cmocka_unit_test(using_the_loop_aborts_only_on_a_worker),
        cmocka_unit_test(a_blocking_request_aborts_on_the_loop_thread),
        cmocka_unit_test(a_parallel_task_runs_as_a_worker),
        cmocka_unit_test(a_job_runs_as_a_worker_and_ends_on_the_loop_thread),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
