# These are the keys and the special values that cannot go with those of config_keys.yaml.
listen: off
http: { token_file: secret, allow_anonymous: true }
targets:
  - { service: api, pprof: "unix:api.sock", symbols: off }
  - { service: orders, jfr: "http://127.0.0.1:8080/recording.jfr" }
