// web/logic/frameworks.ts: tells the frames of runtimes, servers and frameworks from those of the user's own code, by
// how their names start. The flame graph folds long chains of the former.
import type { Func } from "./replies";

const PREFIXES = [
  // The JVM
  ...["java.", "javax.", "jakarta.", "jdk.", "sun.", "com.sun.", "kotlin.", "kotlinx.", "scala.", "clojure."],
  ...["org.apache.catalina.", "org.apache.coyote.", "org.apache.tomcat.", "org.eclipse.jetty.", "org.glassfish."],
  ...["org.springframework.", "org.hibernate.", "org.jboss.", "org.codehaus.groovy.", "com.google.common."],
  ...["io.netty.", "io.undertow.", "io.grpc.", "io.vertx.", "io.quarkus.", "io.micronaut.", "io.micrometer."],
  ...["io.opentelemetry.", "io.reactivex.", "reactor.", "akka.", "org.apache.pekko."],
  // Go
  ...[
    "runtime.",
    "runtime/",
    "reflect.",
    "net/http.",
    "google.golang.org/grpc",
    "go.opentelemetry.io/",
    "golang.org/x/net/",
  ],
  ...[
    "github.com/gin-gonic/",
    "github.com/go-chi/",
    "github.com/gorilla/",
    "github.com/labstack/",
    "github.com/grpc-ecosystem/",
  ],
  // C++ and Rust
  ...["std::", "core::", "alloc::", "tokio::", "hyper::", "tower::", "futures_util::", "boost::", "folly::", "grpc::"],
  // These are the callers that graft() does not know.
  "…",
];

const known = new WeakMap<Func, boolean>();

export function isFramework(func: Func): boolean {
  if (!known.has(func)) {
    const name = func.name.replace(/^</, ""); // Rust spells a trait's method as <Type as Trait>::method.
    known.set(
      func,
      PREFIXES.some((prefix) => name.startsWith(prefix)),
    );
  }
  return known.get(func) === true;
}
