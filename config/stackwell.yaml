# `man stackwell.yaml` lists every key. After a change: systemctl reload stackwell
# `stackwell check URL` or `stackwell check PATH` tries a target before you add it.
storage:
  path: /var/lib/stackwell/profiles.db
  retention: 30d
  max_size: 2GiB
  seal_after: 24h
memory_limit: 256MiB
listen: 127.0.0.1:4044

targets:
#  - service: api
#    pprof: http://127.0.0.1:6060 # /debug/pprof/ is implied; a path replaces it
#    interval: 15s
#    cpu_duration: 10s
#    profiles: [cpu, heap, goroutine] # also mutex and block
#    labels: {env: prod}
#
#  - service: orders
#    jfr: /var/lib/orders/jfr # a JVM repository, directory, file, glob or HTTP URL
#    threads: true
#    max_stack_depth: 256
#    extra_events: [jdk.SocketRead]
