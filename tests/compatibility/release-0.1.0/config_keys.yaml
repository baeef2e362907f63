# With other_keys.yaml, this has every key of the configuration. It is only checked, so nothing is contacted.
storage: { path: profiles.db, seal_after: 24h, retention: 30d, max_size: 2GiB }
memory_limit: 256MiB
listen: 127.0.0.1:4044
http:
  token: correct horse battery
  cert_file: secret
  key_file: secret
  allowed_hosts: [profiles.test]
symbols:
  debuginfod: [http://127.0.0.1:8002]
  paths: [native]
  timeout: 10s
  miss_expiry: 10m
  cache_path: symbols
  cache_size: 1GiB
  max_file_size: 512MiB
push:
  enabled: true
  max_request_size: 16MiB
  max_rate: 16MB
  max_series: 10000
  sample_labels: [route]
  threads: true
forward:
  - url: https://127.0.0.1:4001
    name: hub
    tenant: shop
    select: '{env="prod"}'
    timeout: 30s
    basic_auth: { username: me, password: a password }
    tls_config: { ca_file: secret, cert_file: secret, key_file: secret, server_name: a.test, insecure_skip_verify: true }
    http_headers: { X-Team: shop, X-Zone: { values: [eu] }, X-Key: { secrets: [a key] } }
    proxy_url: http://127.0.0.1:3128
  - url: https://127.0.0.1:4002
    basic_auth: { username_file: secret, password_file: secret }
    unix_socket: server.sock
  - url: https://127.0.0.1:4003
    authorization: { type: Bearer, credentials: a token }
  - url: https://127.0.0.1:4004
    authorization: { credentials_file: secret }
targets:
  - service: orders
    jfr: repository
    threads: true
    extra_events: [jdk.SocketRead]
  - service: api
    instance: a
    labels: { env: prod }
    pprof: https://127.0.0.1:6061
    interval: 15s
    timeout: 5s
    max_response_size: 32MiB
    max_stack_depth: 64
    profiles: [cpu, heap, goroutine, mutex, block, growth, contention]
    paths: { cpu: a, heap: b, goroutine: c, mutex: d, block: e, growth: f, contention: g }
    symbols: https://127.0.0.1:6061/pprof/symbol
    cpu_duration: 5s
    sample_labels: [route]
    basic_auth: { username: me, password: a password }
    tls_config: { ca_file: secret, cert_file: secret, key_file: secret, server_name: a.test, insecure_skip_verify: true }
    http_headers: { X-Team: shop, X-Zone: { values: [eu] }, X-Key: { secrets: [a key] } }
    proxy_url: http://127.0.0.1:3128
  - service: api2
    pprof: https://127.0.0.1:6062
    basic_auth: { username_file: secret, password_file: secret }
    unix_socket: server.sock
  - service: api3
    pprof: https://127.0.0.1:6063
    authorization: { type: Bearer, credentials: a token }
  - service: api4
    pprof: https://127.0.0.1:6064
    authorization: { credentials_file: secret }
  - file_sd_configs:
      - files: [targets/*.json]
        refresh_interval: 1m
    http_sd_configs:
      - url: https://127.0.0.1:8501
        refresh_interval: 1m
        basic_auth: { username: me, password: a password }
        tls_config: { ca_file: secret, cert_file: secret, key_file: secret, server_name: a.test, insecure_skip_verify: true }
        http_headers: { X-Team: shop, X-Zone: { values: [eu] }, X-Key: { secrets: [a key] } }
        proxy_url: http://127.0.0.1:3128
      - url: https://127.0.0.1:8502
        basic_auth: { username_file: secret, password_file: secret }
        unix_socket: server.sock
      - url: https://127.0.0.1:8503
        authorization: { type: Bearer, credentials: a token }
      - url: https://127.0.0.1:8504
        authorization: { credentials_file: secret }
