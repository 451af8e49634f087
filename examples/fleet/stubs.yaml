# What Prometheus answers in a rehearsal: too many errors at first, and then few.
http:
  - { url: "https://metrics.dev.example/api/v1/query", json: { data: { result: [{ value: [0, "0.2"] }] } }, times: 4 }
  - { url: "https://metrics.dev.example/api/v1/query", json: { data: { result: [{ value: [0, "0.001"] }] } } }
