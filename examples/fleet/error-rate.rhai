// A stage's gate: under 1% of a cluster's answers are 5xx. Its profile's `hook_args` name its Prometheus.

let query = `(sum(rate(http_requests_total{code=~"5.."}[2m])) or vector(0)) / sum(rate(http_requests_total[2m]))`;
let series = http::get(`${args.prometheus}/api/v1/query`, #{ query: #{ query: query } }).json.data.result;

// No data is no proof of health.
if series.is_empty() || series[0].value[1] == "NaN" {
    wait("requests to measure");
}
if parse_float(series[0].value[1]) >= 0.01 {
    wait("an error rate under 1%");
}
true
