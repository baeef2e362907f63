/* query/runtime_frames.c: a table of the starts of names, for Go, the JVM, and the native code below both. */
#include "query/runtime_frames.h"

#include "core/text.h"

static const char *const waiting_prefixes[] = {
    /* Go */
    "runtime.gopark",
    "runtime.goready",
    "runtime.notetsleep",
    "runtime.semacquire",
    /* Java */
    "java.lang.Object.wait",
    "java.lang.System$",
    "java.lang.Thread.sleep",
    "java.lang.VirtualThread.",
    "java.util.concurrent.ForkJoinPool.managedBlock",
    "java.util.concurrent.ForkJoinPool.unmanagedBlock",
    "java.util.concurrent.locks.",
    "jdk.internal.misc.",
    "jdk.internal.vm.",
    "sun.misc.Unsafe.",
    /* HotSpot and the C library, as async-profiler shows them */
    "/lib/",
    "/usr/lib/",
    "JVM_",
    "JavaThread::",
    "Java_java_",
    "Java_sun_",
    "Monitor::",
    "ObjectMonitor::",
    "ObjectSynchronizer::",
    "Parker::",
    "PlatformEvent::",
    "PlatformMonitor::",
    "Unsafe_",
    "__",
    "clock_nanosleep",
    "epoll_",
    "futex",
    "libc.so",
    "libjvm.so",
    "os::",
    "pthread_",
};

static const char *const library_prefixes[] = {
    "bufio.", "com.sun.", "crypto/tls.", "internal/", "io.",   "java.", "jdk.",     "net.",
    "os.",    "runtime.", "runtime/",    "sun.",      "sync.", "sync/", "syscall.", "time.",
};

/* These are the other parts of the standard libraries, and the servers that call a Java program's handlers. */
static const char *const other_library_prefixes[] = {
    "archive/",
    "bytes.",
    "compress/",
    "container/",
    "context.",
    "crypto/",
    "database/",
    "encoding/",
    "errors.",
    "fmt.",
    "hash/",
    "html/",
    "io/",
    "log.",
    "log/",
    "maps.",
    "math.",
    "math/",
    "net/",
    "os/",
    "path/",
    "reflect.",
    "regexp.",
    "regexp/",
    "slices.",
    "sort.",
    "strconv.",
    "strings.",
    "text/",
    "unicode.",
    "unicode/",
    "vendor/",
    "std::",
    "core::",
    "alloc::",
    "jakarta.",
    "javax.",
    "kotlin.",
    "scala.",
    "org.apache.catalina.",
    "org.apache.coyote.",
    "org.apache.tomcat.",
    "org.eclipse.jetty.",
    "io.netty.",
    "io.undertow.",
    "org.springframework.",
    "[",
};

/* Go wraps the calls of `go` and `defer`, and the JVM makes a class for each lambda. */
static const char *const wrapper_marks[] = {".gowrap", ".deferwrap", "$$Lambda"};

/* A thread that is in one of these has nothing to do. None of them calls another. A queue's own take() is not among
 * them, because a thread that waits for a pooled connection is in that too. */
static const char *idle_functions[] = {
    "io.netty.channel.epoll.Native.epollWait",
    "io.netty.util.HashedWheelTimer$Worker.waitForNextTick",
    "io.netty.util.concurrent.GlobalEventExecutor.takeTask",
    "io.netty.util.concurrent.SingleThreadEventExecutor.takeTask",
    "java.lang.ref.Reference.waitForReferencePendingList",
    "java.lang.ref.ReferenceQueue.remove",
    "java.util.concurrent.ForkJoinPool.awaitWork",
    "java.util.concurrent.ThreadPoolExecutor.getTask",
    "jdk.jfr.internal.PlatformRecorder.takeNap",
    "org.apache.catalina.core.StandardServer.await",
    "org.apache.tomcat.util.threads.ThreadPoolExecutor.getTask",
    "org.eclipse.jetty.server.Server.join",
    "org.eclipse.jetty.util.thread.QueuedThreadPool$Runner.idleJobPoll",
    "org.eclipse.jetty.util.thread.ReservedThreadExecutor$ReservedThread.reservedWait",
    "org.eclipse.jetty.util.thread.ReservedThreadExecutor$ReservedThread.waitForTask",
    "org.jboss.threads.EnhancedQueueExecutor$PoolThreadNode.park",
    "sun.nio.ch.EPoll.wait",
    "sun.nio.ch.Net.accept",
};

/* These wait for work and then do it, so a thread is idle only if what they call directly is waiting. */
static const char *idle_loops[] = {
    "java.util.TimerThread.mainLoop",
    "java.util.concurrent.DelayScheduler.loop",
};

enum idleness function_idleness(const char *name)
{
    if (string_list_has((struct string_list){idle_functions, COUNT_OF(idle_functions)}, name))
        return IDLE_ALWAYS;
    return string_list_has((struct string_list){idle_loops, COUNT_OF(idle_loops)}, name) ? IDLE_IF_WAITING : IDLE_NEVER;
}

/* Go's packages io and net share their names with the top of Java's, as in io.netty.Channel.read. A function of Go has
 * a capital, a receiver or no further dot after its package. */
static bool is_java_domain(const char *name)
{
    const char *rest = bytes_start_with(bytes_of(name), "io.")    ? name + strlen("io.")
                       : bytes_start_with(bytes_of(name), "net.") ? name + strlen("net.")
                                                                  : "";

    return *rest >= 'a' && *rest <= 'z' && strchr(rest, '.') != strrchr(rest, '.');
}

enum runtime_level function_runtime_level(const char *name)
{
    if (text_starts_with_any(name, waiting_prefixes, COUNT_OF(waiting_prefixes)))
        return RUNTIME_WAITING;
    return text_starts_with_any(name, library_prefixes, COUNT_OF(library_prefixes)) && !is_java_domain(name)
               ? RUNTIME_LIBRARY
               : RUNTIME_NONE;
}

bool function_is_of_program(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(wrapper_marks); i++)
        if (strstr(name, wrapper_marks[i]))
            return false;
    return function_runtime_level(name) == RUNTIME_NONE &&
           !text_starts_with_any(name, other_library_prefixes, COUNT_OF(other_library_prefixes));
}
