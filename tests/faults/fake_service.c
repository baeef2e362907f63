/* tests/faults/fake_service.c: the linker's --wrap option sends http_start() and http_cancel() here, so no socket is
 * used. A request waits in a list until the test has it answered. */
#include "tests/faults/fake_service.h"

#include "remote/http_client.h"
#include "sources/request_slots.h"
#include "tests/faults/fake_lists.h"
#include "tests/faults/fake_loop.h"
#include "tests/support/support.h"

/* A daemon with the fewest request slots may have no more than those, and one for a list of targets. */
#define MAX_REQUESTS (REQUEST_SLOTS_LEAST + 1)
#define CROWD_HOST ".crowd.test"
#define CROWD_SIZE 8

struct waiting_request {
    struct http_request *request;
    int64_t started_ms, started_boot_ms; /* The first is by the monotonic clock, as libcurl's timeouts are. */
};

static struct {
    struct ledger *ledger;
    bool is_failing, crowd_hangs;
    uint64_t load_address;
    struct work allocations[WORK_MAX_COUNT];
    size_t allocation_count, request_count, heap_count;
    struct waiting_request requests[MAX_REQUESTS];
} service;

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's --wrap chooses these names. */
bool __wrap_http_start(struct http_client *client, struct http_request *request);
void __wrap_http_cancel(struct http_request *request);

bool __wrap_http_start(struct http_client *client, struct http_request *request)
{
    assert_true(service.request_count < MAX_REQUESTS);
    service.requests[service.request_count++] =
        (struct waiting_request){request, time_monotonic_ms(), time_since_boot_ms()};
    return true;
}

void __wrap_http_cancel(struct http_request *request)
{
    for (size_t i = 0; i < service.request_count; i++)
        if (service.requests[i].request == request)
            service.requests[i] = service.requests[--service.request_count];
}
/* NOLINTEND(bugprone-reserved-identifier) */

void fake_service_reset(struct ledger *ledger)
{
    memset(&service, 0, sizeof service);
    service.ledger = ledger;
    fake_service_restart();
}

/* Only some programs are loaded at a new address each time. */
void fake_service_restart(void)
{
    service.load_address += fake_roll(2) * MIB;
    service.allocation_count = 0;
    fake_service_allocate();
}

void fake_service_allocate(void)
{
    struct entry *entry = ledger_add(service.ledger, SERVICE_GO);

    entry->is_published = entry->is_allocation = true;
    service.allocations[service.allocation_count++] = entry->work;
}

void fake_service_set_failing(bool is_failing)
{
    service.is_failing = is_failing;
}

const char *fake_service_crowd_config(struct arena *arena)
{
    const char *items = "";

    for (int i = 0; i < CROWD_SIZE; i++)
        items = arena_printf(arena, "%s, {service: crowd, pprof: 'http://%d" CROWD_HOST "', interval: 1s}", items, i);
    return items;
}

void fake_service_set_crowd_hanging(bool hangs)
{
    service.crowd_hangs = hangs;
}

size_t fake_service_heap_count(void)
{
    return service.heap_count;
}

static bool hangs(const struct waiting_request *waiting)
{
    return service.crowd_hangs && strstr(waiting->request->url, CROWD_HOST) &&
           time_monotonic_ms() - waiting->started_ms < waiting->request->timeout_ms;
}

/* Returns a random request that does not hang, or NULL. */
static const struct waiting_request *choose_request(void)
{
    size_t first = service.request_count ? fake_roll(service.request_count) : 0;

    for (size_t i = 0; i < service.request_count; i++)
        if (!hangs(&service.requests[(first + i) % service.request_count]))
            return &service.requests[(first + i) % service.request_count];
    return NULL;
}

bool fake_service_answer(bool can_store)
{
    static const enum http_outcome failures[] = {HTTP_UNREACHABLE, HTTP_TIMEOUT, HTTP_BAD_STATUS, HTTP_OK};

    const struct waiting_request *waiting = choose_request();
    if (!waiting)
        return false;
    struct http_request *request = waiting->request;
    bool is_overdue = time_since_boot_ms() - waiting->started_boot_ms >= request->timeout_ms;
    struct arena arena = {0};
    bool fails = service.is_failing && fake_roll(2);
    struct bytes body;

    __wrap_http_cancel(request); /* This takes it off the list. */
    if (fake_lists_answer(request))
        return true;
    if (strstr(request->url, CROWD_HOST)) {
        request->outcome = service.crowd_hangs ? HTTP_TIMEOUT : HTTP_UNREACHABLE;
        error_format(&request->error, ERROR_SYSTEM, "a simulated failure");
        request->on_done(request);
        return true;
    }
    if (strstr(request->url, "/heap")) {
        service.heap_count++;
        body = pprof_heap_profile(service.allocations, service.allocation_count, service.load_address, &arena);
    } else {
        struct entry *entry = ledger_add(service.ledger, SERVICE_GO);
        entry->is_published = true;
        entry->is_received = can_store && !fails && !is_overdue;
        body = pprof_cpu_profile(entry->work, &arena);
    }
    request->outcome = fails ? failures[fake_roll(COUNT_OF(failures))] : HTTP_OK;
    error_format(&request->error, ERROR_SYSTEM, "a simulated failure");
    body.size -= fails ? 1 : 0; /* A failure with the outcome HTTP_OK is a truncated body. */
    if (request->outcome == HTTP_OK)
        assert_true(request->body->write(request->body, body, &request->error));
    arena_release(&arena);
    request->on_done(request);
    return true;
}
