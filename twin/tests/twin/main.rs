//! The twin, driven through its endpoints on a paused clock.

mod arm;
mod deployments;
mod eviction;
mod faults;
mod generated;
mod harm;
mod kinds;
mod kubernetes;
mod login;
mod nodes;
mod objects;
mod operator;
mod outages;
mod replica_sets;
mod rollback;
mod templates;
mod upgrade;
mod versions;
mod watches;
