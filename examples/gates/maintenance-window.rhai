// Start on a node only between 01:00 and 05:00, Oslo time.
// To end the run in the morning, and resume it the next night, call `suspend` in place of `wait`.

fn before_node(ctx) {
    if !now("Europe/Oslo").is_between("01:00", "05:00") {
        wait("the maintenance window", #{ every: "1m", timeout: "24h" });
    }
}
