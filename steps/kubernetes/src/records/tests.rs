//! Which runs may use a record in the cluster.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::owner::Owner;

fn refresh(run: &str, day: i64, (key, value): (&str, Value)) -> Owner {
    let mut operation =
        json!({"name": "node-refresh", "version": "1.33.4", "pools": ["a", "b"], "digest": "one"});
    operation[key] = value;
    let at = Timestamp::UNIX_EPOCH + SignedDuration::from_hours(24 * day);
    Owner { operation: serde_json::from_value(operation).unwrap(), run: run.to_owned(), at }
}

#[test]
fn a_record_serves_its_own_operation_until_that_is_abandoned() {
    let same = || ("pools", json!(["b", "a"]));
    let earlier = refresh("ada", 0, same());
    for (later, shares_goal, continues) in [
        (refresh("bob", 13, same()), true, true),
        (refresh("bob", 14, same()), false, false),
        (refresh("ada", 90, same()), true, true),
        (refresh("bob", 0, ("name", json!("upgrade"))), false, false),
        (refresh("ada", 0, ("version", json!("1.33.5"))), false, false),
        (refresh("ada", 0, ("pools", json!(["a"]))), true, false),
        (refresh("bob", 0, ("nodes", json!([]))), true, false),
        (refresh("bob", 0, ("digest", json!("two"))), true, false),
        (refresh("ada", 0, ("digest", json!("two"))), true, true),
        (Owner { operation: None, ..earlier.clone() }, false, false),
    ] {
        let found = (later.shares_goal_with(&earlier), later.continues(&earlier));
        assert_eq!(found, (shares_goal, continues), "{later:?}");
    }
}
