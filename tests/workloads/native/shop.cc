// A C++ service to profile, with gperftools and either tcmalloc or, with -DUSE_JEMALLOC, jemalloc. It serves
// /pprof/profile, /pprof/heap and /pprof/growth, prints its address, and ends when its standard input closes.
#include <arpa/inet.h>
#include <gperftools/profiler.h>
#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <iterator>
#include <string>
#include <thread>
#include <vector>

#ifdef USE_JEMALLOC
#include <jemalloc/jemalloc.h>
#else
#include <gperftools/malloc_extension.h>
#endif

#include "pricing.h"

namespace shop
{
struct Cart {
    uint64_t total = 1;
    std::vector<char *> receipts = std::vector<char *>(64);

    inline __attribute__((always_inline)) void add_item(int item)
    {
        total = total * total / 3 + static_cast<uint64_t>(item);
    }
    __attribute__((noinline)) void fill();
    __attribute__((noinline)) void keep_receipt(size_t slot);
};

void Cart::fill()
{
    for (int item = 0; item < 300000; item++)
        add_item(item);
}

void Cart::keep_receipt(size_t slot)
{
    delete[] receipts[slot];
    receipts[slot] = new char[1 << 20];
    receipts[slot][0] = 1;
}

[[noreturn]] __attribute__((noinline)) void serve_orders()
{
    Cart cart;
    for (size_t order = 0;; order++) {
        cart.fill();
        cart.total += pricing::quote(cart.total);
        cart.keep_receipt(order % cart.receipts.size());
        std::this_thread::sleep_for(std::chrono::milliseconds(2));
    }
}

template <typename Write> std::string through_file(Write write)
{
    char path[] = "/tmp/shop-XXXXXX";
    close(mkstemp(path));
    write(path);
    std::ifstream file(path, std::ios::binary);
    unlink(path);
    return {std::istreambuf_iterator<char>(file), {}};
}

std::string take_profile(const std::string &request)
{
    std::string profile;
    int seconds = 0;

    if (sscanf(request.c_str(), "GET /pprof/profile?seconds=%d", &seconds) == 1)
        return through_file([seconds](const char *path) {
            ProfilerStart(path);
            std::this_thread::sleep_for(std::chrono::seconds(seconds));
            ProfilerStop();
        });
#ifdef USE_JEMALLOC
    if (request.rfind("GET /pprof/heap", 0) == 0)
        return through_file([](const char *path) { mallctl("prof.dump", nullptr, nullptr, &path, sizeof path); });
#else
    if (request.rfind("GET /pprof/heap", 0) == 0)
        MallocExtension::instance()->GetHeapSample(&profile);
    if (request.rfind("GET /pprof/growth", 0) == 0)
        MallocExtension::instance()->GetHeapGrowthStacks(&profile);
#endif
    return profile;
}

void answer(int client)
{
    char block[65536];
    ssize_t size = read(client, block, sizeof block);
    std::string body = take_profile({block, static_cast<size_t>(size > 0 ? size : 0)});
    std::string reply = (body.empty() ? "HTTP/1.0 404 Not Found" : "HTTP/1.0 200 OK") +
                        ("\r\nContent-Length: " + std::to_string(body.size()) + "\r\n\r\n" + body);
    send(client, reply.data(), reply.size(), MSG_NOSIGNAL);
    shutdown(client, SHUT_WR);
    while (read(client, block, sizeof block) > 0)
        continue;
    close(client);
}
} // namespace shop

int main(int argc, char **argv)
{
    sockaddr_in address = {
        AF_INET, htons(static_cast<uint16_t>(argc > 1 ? atoi(argv[1]) : 0)), {htonl(INADDR_LOOPBACK)}, {}};
    socklen_t size = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0), on = 1;

    setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    if (bind(listener, reinterpret_cast<sockaddr *>(&address), size) != 0 || listen(listener, 16) != 0 ||
        getsockname(listener, reinterpret_cast<sockaddr *>(&address), &size) != 0) {
        perror("listen");
        return 1;
    }
    std::thread(shop::serve_orders).detach();
    std::thread([listener] {
        for (;;)
            std::thread(shop::answer, accept(listener, nullptr, nullptr)).detach();
    }).detach();
    printf("127.0.0.1:%d\n", ntohs(address.sin_port));
    fflush(stdout);
    while (getchar() != EOF)
        continue;
    _exit(0);
}
