/* tests/faults/fake_service.c: the linker's --wrap option sends http_start() and http_cancel() here, so no socket is
 * used. A request waits in a list until the test has it answered. */
#include "tests/faults/fake_service.h"

#include "remote/http_client.h"
#include "tests/faults/fake_lists.h"
#include "tests/faults/fake_loop.h"
#include "tests/support/support.h"

#define MAX_REQUESTS 16

static struct {
    struct ledger *ledger;
    bool is_failing;
    uint64_t load_address;
    struct work allocations[WORK_MAX_COUNT];
    size_t allocation_count, request_count;
    struct http_request *requests[MAX_REQUESTS];
} service;

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's --wrap chooses these names. */
bool __wrap_http_start(struct http_client *client, struct http_request *request);
void __wrap_http_cancel(struct http_request *request);

bool __wrap_http_start(struct http_client *client, struct http_request *request)
{
    assert_true(service.request_count < MAX_REQUESTS);
    service.requests[service.request_count++] = request;
    return true;
}

void __wrap_http_cancel(struct http_request *request)
{
    for (size_t i = 0; i < service.request_count; i++)
        if (service.requests[i] == request)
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

bool fake_service_answer(bool can_store)
{
    static const enum http_outcome failures[] = {HTTP_UNREACHABLE, HTTP_TIMEOUT, HTTP_BAD_STATUS, HTTP_OK};

    if (!service.request_count)
        return false;
    struct http_request *request = service.requests[fake_roll(service.request_count)];
    struct arena arena = {0};
    bool fails = service.is_failing && fake_roll(2);
    struct bytes body;

    __wrap_http_cancel(request); /* This takes it off the list. */
    if (fake_lists_answer(request))
        return true;
    if (strstr(request->url, "/heap")) {
        body = pprof_heap_profile(service.allocations, service.allocation_count, service.load_address, &arena);
    } else {
        struct entry *entry = ledger_add(service.ledger, SERVICE_GO);
        entry->is_published = true;
        entry->is_received = can_store && !fails;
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
