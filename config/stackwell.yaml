# `man stackwell.yaml` describes every key. After a change, run `systemctl reload stackwell`.
# `stackwell discover` lists what runs here, and `stackwell check` tries a pid, a URL or a path.
storage:
  path: /var/lib/stackwell/profiles.db
  retention: 30d # Older data is deleted.
  max_size: 2GiB # If the database would be larger, the oldest data is compressed early, thinned, and then deleted.
  seal_after: 24h # Older data is compressed without loss.
memory_limit: 256MiB
listen: 127.0.0.1:4044 # The address of the web UI and the API.

# To collect from every JVM and Go service of this host, set both keys to true. Then start the helper that can see them,
# with `systemctl enable --now stackwell-helper`.
discover:
  enabled: false
  attach: false # Start a recording in each JVM that has none.

targets:
#  - service: api
#    pprof: http://127.0.0.1:6060 # A URL with no path means /debug/pprof/.
#    interval: 15s
#    cpu_duration: 10s
#    profiles: [cpu, heap, goroutine] # Go also has mutex and block.
#    labels: {env: prod}
#
#  - service: orders
#    jfr: /var/lib/orders/jfr # A JVM's repository, or a directory, file, glob or HTTP URL.
#    threads: true
#    max_stack_depth: 256
#    extra_events: [jdk.JavaExceptionThrow]
