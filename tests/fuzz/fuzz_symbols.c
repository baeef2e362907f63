/* tests/fuzz/fuzz_symbols.c: the input is the reply of a symbol endpoint, which is parsed and applied to a small
 * profile. The linker replaces http_perform(), so no request is made. */
#include "decoders/legacy/legacy.h"
#include "remote/http_client.h"
#include "remote/symbols/apply.h"
#include "remote/symbols/endpoint.h"
#include "tests/fuzz/fuzz.h"

static struct bytes reply;

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's --wrap chooses this name. */
void __wrap_http_perform(struct http_request *request, const atomic_bool *cancelled);
void __wrap_http_perform(struct http_request *request, const atomic_bool *cancelled)
{
    request->status = 200;
    request->outcome = request->body->write(request->body, reply, &request->error) ? HTTP_OK : HTTP_SINK_FAILED;
}
/* NOLINTEND(bugprone-reserved-identifier) */

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char heap[] = "heap profile: 1: 8 [1: 8] @ heapprofile\n1: 8 [1: 8] @ 0x11 0x21 0x31\n";
    struct symbol_settings settings = SYMBOL_SETTINGS_DEFAULT;
    struct symbol_endpoint address = {.url = "http://target/symbol", .shown = "target"};
    struct endpoint_resolver endpoint = endpoint_resolver_make(&address, &settings);
    struct arena arena = {.limit_bytes = FUZZ_LIMIT_BYTES};
    struct symbols symbols = {&arena};
    struct snapshot snapshot;
    struct profile symbolized;
    struct error err;

    reply = (struct bytes){data, size};
    REQUIRE(legacy_read(bytes_of(heap), &(struct decode_options){0}, NULL, &arena, &snapshot, &err));
    snapshot_place(&snapshot, FUZZ_NOW_MS, FUZZ_NOW_MS - SECOND_MS);
    symbols_collect(&symbols, &snapshot.profile.tree, 1);
    REQUIRE(symbols.all.count == 3);
    for (struct symbol *symbol = symbols.all.items; symbol < symbols.all.items + symbols.all.count; symbol++) {
        const char *answer = NULL;
        struct lookup lookup = {
            .module = &symbols.modules.items[symbol->key.module],
            .offsets = &symbol->key.offset,
            .count = 1,
            .arena = &arena,
            .symbols_arena = &arena,
            .answers = &answer,
        };
        if (!fuzz_accepts(endpoint.resolver.prepare(&endpoint.resolver, &lookup, &err), &err))
            REQUIRE(!answer);
        symbol_improve(symbol, lookup_answer(&lookup, 0), &arena);
    }
    if (fuzz_accepts(symbols_apply(&symbols, &snapshot.profile, 0, 0, &arena, &symbolized, &err), &err))
        fuzz_check_profile(&symbolized, size);
    arena_release(&arena);
    return 0;
}
