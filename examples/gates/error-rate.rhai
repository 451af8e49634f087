// After each node, hold the upgrade until the share of 5xx answers has been under 1% for five minutes.
// In a profile, `hook_args` can set `prometheus` (its URL) and `token` (a secret).

const QUERY = `(sum(rate(http_requests_total{code=~"5.."}[2m])) or vector(0)) / sum(rate(http_requests_total[2m]))`;

fn after_node(ctx) {
    wait_until("an error rate under 1%", || is_low(error_rate(ctx.args)), #{ every: "30s", hold: "5m", timeout: "1h" });
}

// No data is no proof of health.
private fn is_low(rate) {
    rate != () && rate < 0.01
}

private fn error_rate(args) {
    let headers = if "token" in args { #{ authorization: "Bearer " + args.token } } else { #{} };
    let server = args.get("prometheus") ?? "http://prometheus.monitoring:9090";
    let reply = http::get(`${server}/api/v1/query`, #{ query: #{ query: global::QUERY }, headers: headers });
    let series = reply.json.data.result;
    if series.is_empty() || series[0].value[1] == "NaN" { () } else { parse_float(series[0].value[1]) }
}
