// Start on a node only between 01:00 and 05:00, Oslo time.
// The autoscaler stays paused while it waits. For a wait of hours, give --window instead, or call `suspend`.

fn before_node(ctx) {
    if !now("Europe/Oslo").is_between("01:00", "05:00") {
        wait("the maintenance window", #{ every: "1m", timeout: "24h" });
    }
}
